package publish

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"

	"github.com/imgctl/imgctl/internal/artifact/ledger"
	"github.com/imgctl/imgctl/internal/base/fault"
)

// damage is the error for a file at a destination that is not as a publisher left it.
type damage struct {
	name   string
	reason error
}

func (d damage) Error() string { return fmt.Sprintf("%s: %v", d.name, d.reason) }

// Is reports whether target is the reason. There is no Unwrap, since damage must not take the class of its reason.
func (d damage) Is(target error) bool { return errors.Is(d.reason, target) }

// Reasons of damage.
var (
	errMissing    = errors.New("it is missing")
	errCutOff     = errors.New("it is cut off")
	errOtherBytes = errors.New("it does not have the digest that was published")
)

func isDamage(err error) bool {
	_, is := errors.AsType[damage](err)
	return is
}

// damageIfMissing makes damage of the error for a file that is missing in whole or in part, and leaves other errors alone.
func damageIfMissing(name string, err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return damage{name, errMissing}
	}
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return damage{name, errCutOff}
	}
	return err
}

// advise tells a publisher what to do about damage, and leaves other errors alone.
func advise(err error) error {
	if !isDamage(err) {
		return err
	}
	return fault.Input.Errorf("the destination is damaged, so nothing was changed there: %w\n"+
		"restore the file. If it is signed by an earlier key of yours, name that under `retired:` in `signing:`. "+
		"If a release has lost files for good, take it out with `imgctl release withdraw`", err)
}

// distrust makes a failed verification of damage, and leaves other errors alone.
func distrust(err error) error {
	if !isDamage(err) {
		return err
	}
	return fault.Failed.Errorf("do not use this release:\n%w", err)
}

// conflict is the error for publishing other bytes under a name that is taken. Only a layer image can rightly do that.
func conflict(name string) error {
	parts := strings.Split(name, "/")
	if isLayerImage := parts[0] == "layers" && strings.HasSuffix(name, ".raw"); !isLayerImage {
		return damage{name, errOtherBytes}
	}
	return ledger.Taken(name, parts[1])
}

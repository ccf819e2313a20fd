package layers

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/imgctl/imgctl/internal/artifact/lock"
	"github.com/imgctl/imgctl/internal/base/arch"
	"github.com/imgctl/imgctl/internal/base/fault"
	"github.com/imgctl/imgctl/internal/source"
	"github.com/imgctl/imgctl/internal/source/web"
)

// Stale says why locked does not pin the layer as it is now defined, or returns "". It needs no network.
func (l Layer) Stale(ctx context.Context, env source.Env, arches []arch.Arch, locked lock.Layer) (string, error) {
	l = l.following(locked)
	switch {
	case locked.Version == "":
		return "it is not locked", nil
	case !slices.Contains(l.origins(), locked.Origin):
		return fmt.Sprintf("it is locked to the origin %q, which `from:` does not allow", locked.Origin), nil
	case !l.accepts(locked, arches[0]):
		return fmt.Sprintf("it is locked to version %s, not to %s", locked.Version, l.version()), nil
	case !pinsExactly(locked, arches):
		return "it is locked for other architectures", nil
	}
	for _, a := range arches {
		if reason, err := l.staleInputs(ctx, env, a, locked); reason != "" || err != nil {
			return reason, err
		}
	}
	return "", nil
}

// following returns the layer with the minor that it is locked to, if the project leaves the version to a stock layer.
// A stock layer's default minor is for new locks alone, so that a newer imgctl moves no fleet to another minor.
func (l Layer) following(locked lock.Layer) Layer {
	stock := l.Definition.spec.Version
	if l.Version != "" || l.Definition.embedded == nil || !stock.partial() {
		return l
	}
	major, _, _ := strings.Cut(string(stock), ".")
	parts := strings.SplitN(locked.Version, ".", 3)
	// The lock's entry may be from the time when the ID was that of another layer.
	origins := l.Definition.Origins()
	sameLayer := parts[0] == major && (len(origins) == 0 || slices.Contains(origins, locked.Origin))
	if sameLayer && len(parts) == 3 {
		l.Version = Version(major + "." + parts[1])
	}
	return l
}

// pinsExactly reports whether locked has pins for all of arches, and for no other architecture.
func pinsExactly(locked lock.Layer, arches []arch.Arch) bool {
	for _, a := range arches {
		if _, ok := locked.Inputs[a]; !ok {
			return false
		}
	}
	return len(locked.Inputs) == len(arches)
}

func (l Layer) staleInputs(ctx context.Context, env source.Env, a arch.Arch, locked lock.Layer) (string, error) {
	sources := l.pinnedSources(locked, a)
	for _, s := range sources {
		pin, found := findPin(locked.Inputs[a], s)
		if !found {
			return fmt.Sprintf("there is no pin for %s", s.request()), nil
		}
		if s.local() {
			now, err := s.pin(ctx, env)
			if err != nil || !reflect.DeepEqual(now, pin) {
				return fmt.Sprintf("%s has changed", s.request()), err
			}
		}
	}
	if len(sources) != len(locked.Inputs[a]) {
		return "it has pins for sources that are gone", nil
	}
	return "", nil
}

// accepts reports whether the locked version fits the version that the layer asks for.
func (l Layer) accepts(locked lock.Layer, a arch.Arch) bool {
	var v Version
	if v.UnmarshalText([]byte(locked.Version)) != nil {
		return false
	}
	if l.version() == "" || l.version() == v {
		return true
	}
	_, resolvable := l.versionSource(locked.Origin, a)
	return resolvable && l.version().covers(v)
}

func (l Layer) pinnedSources(locked lock.Layer, a arch.Arch) []boundSource {
	return slices.DeleteFunc(l.bind(locked, a), func(s boundSource) bool { return s.request() == "" })
}

// redacted returns a pin's request as it is written today. An older lock may have credentials in its addresses.
func redacted(request string) string {
	return addressInRequest.ReplaceAllStringFunc(request, web.Redact)
}

var addressInRequest = regexp.MustCompile(`https?://\S+`)

func findPin(pins []lock.Pin, s boundSource) (lock.Pin, bool) {
	for _, pin := range pins {
		if redacted(pin.Request) == redacted(s.request()) && s.fits(pin) {
			return pin, true
		}
	}
	return lock.Pin{}, false
}

func (s boundSource) pin(ctx context.Context, env source.Env) (lock.Pin, error) {
	pin, err := s.resolve(ctx, env)
	pin.Request = s.request()
	return pin, s.at.Wrap(err)
}

// Lock pins the layer. It keeps all of old that still applies, unless update asks for the newest inputs. Even then the
// origin stays, and no version goes down.
func (l Layer) Lock(ctx context.Context, env source.Env, arches []arch.Arch, old lock.Layer, update bool) (lock.Layer, error) {
	l = l.following(old)
	origins := l.origins()
	if old.Version != "" && slices.Contains(origins, old.Origin) {
		origins = []string{old.Origin}
	}
	for ; ; origins = origins[1:] {
		locked, err := l.lockOrigin(ctx, env, arches, origins[0], old, update)
		// A broken network must not decide where a layer comes from.
		brokenNetwork := fault.ClassOf(err) == fault.Download && !errors.Is(err, web.ErrNotFound)
		unavailable := err != nil && ctx.Err() == nil && !brokenNetwork
		if !unavailable || len(origins) == 1 {
			return locked, err
		}
		env.Log.Stepf("layer %s: passing over the origin %s: %v", l.ID, origins[0], err)
	}
}

func (l Layer) lockOrigin(
	ctx context.Context, env source.Env, arches []arch.Arch, origin string, old lock.Layer, update bool,
) (lock.Layer, error) {
	locked := lock.Layer{Version: old.Version, Revision: max(old.Revision, 1), Origin: origin, Inputs: map[arch.Arch][]lock.Pin{}}
	keep := old.Origin == origin && l.accepts(old, arches[0])
	if !keep || update {
		newest, err := l.newestVersion(ctx, env, origin, arches[0])
		if err != nil {
			return lock.Layer{}, err
		}
		if !keep || !older(string(newest), old.Version) {
			locked.Version = string(newest)
		}
	}
	changed := false
	for _, a := range arches {
		pins, err := l.pins(ctx, env, locked, a, old.Inputs[a], update)
		if err != nil {
			return lock.Layer{}, err
		}
		if before, had := old.Inputs[a]; had && !slices.EqualFunc(before, pins, sameInput) {
			changed = true
		}
		locked.Inputs[a] = pins
	}
	if l.version() == "" && !l.followsNewest(origin, arches[0]) {
		locked.Version = string(l.derivedVersion(locked, arches[0]))
	}
	switch {
	case locked.Version == "":
		return lock.Layer{}, l.Definition.at.Errorf("no source gives the layer a version on %s; add `version:`", arches[0])
	case locked.Version != old.Version:
		locked.Revision = 1
	case changed:
		locked.Revision++
	}
	return locked, nil
}

func (l Layer) pins(ctx context.Context, env source.Env, locked lock.Layer, a arch.Arch, old []lock.Pin, update bool) ([]lock.Pin, error) {
	pins := []lock.Pin{}
	for _, s := range l.pinnedSources(locked, a) {
		pin, found := findPin(old, s)
		if !found || update || s.local() {
			fresh, err := s.pin(ctx, env)
			switch {
			case err != nil:
				return nil, err
			case found && lowered(pin, fresh):
				env.Log.Warnf("%sthe mirror offers something older than the lock has, so the pin stays", s.at)
			case !found || !sameInput(pin, fresh):
				pin = fresh
			}
		}
		pin.Request = s.request()
		pins = append(pins, pin)
	}
	return pins, nil
}

// sameInput compares what two pins point to, and not how or when that was asked for.
func sameInput(a, b lock.Pin) bool {
	if a.Debian != nil && b.Debian != nil {
		return slices.Equal(a.Debian.Packages, b.Debian.Packages) && reflect.DeepEqual(a.File, b.File)
	}
	a.Request = b.Request
	return reflect.DeepEqual(a, b)
}

// lowered reports whether fresh has an older version of anything than old has.
func lowered(old, fresh lock.Pin) bool {
	before := old.Versions()
	for name, version := range fresh.Versions() {
		if older(version, before[name]) {
			return true
		}
	}
	return false
}

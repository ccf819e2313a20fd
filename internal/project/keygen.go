package project

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/imgctl/imgctl/internal/artifact/sign"
	"github.com/imgctl/imgctl/internal/base/fault"
)

const privateSuffix = ".private.asc"

// KeyPair names the two files of a signing key.
type KeyPair struct{ Public, Private string }

// Keygen writes a key pair for each name into dir, with a .gitignore for the private halves. It replaces no key.
func Keygen(dir string, names []string, passphrase []byte) (pairs []KeyPair, _ error) {
	for _, name := range names {
		if !filepath.IsLocal(name) || filepath.Base(name) != name {
			return nil, fault.Input.Errorf("%q cannot be a key's name; use one without a slash, and --dir for the directory", name)
		}
		if strings.HasSuffix(strings.ToLower(name)+".asc", privateSuffix) {
			return nil, fault.Input.Errorf("the public key of %q would have the file name of a private key; leave out .private", name)
		}
		pair := KeyPair{Public: filepath.Join(dir, name+".asc"), Private: filepath.Join(dir, name+privateSuffix)}
		for _, path := range []string{pair.Public, pair.Private} {
			if _, err := os.Lstat(path); err == nil {
				return nil, fault.Input.Errorf("%s exists already, and nodes may trust it; "+
					"to add a key, name it, as in `imgctl keygen next`", path)
			}
		}
		pairs = append(pairs, pair)
	}
	if err := errors.Join(os.MkdirAll(dir, 0o755), ignorePrivateKeys(dir)); err != nil {
		return nil, err
	}
	for i, pair := range pairs {
		public, private, err := sign.Generate(sign.UserPrefix+names[i], passphrase)
		if err != nil {
			return nil, fault.Input.Errorf("%w; give the key a plainer name", err)
		}
		if err := writeNew(pair.Private, private, 0o600, keyRemedy); err != nil {
			return nil, err
		}
		if err := writeNew(pair.Public, public, 0o644, keyRemedy); err != nil {
			return nil, err
		}
	}
	return pairs, nil
}

// keyRemedy is for a key's file that exists, as it may through another keygen or on a file system that ignores case.
const keyRemedy = "it stays, so give the key another name"

func ignorePrivateKeys(dir string) error {
	const line = "*" + privateSuffix
	path := filepath.Join(dir, ".gitignore")
	old, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if slices.Contains(strings.Fields(string(old)), line) {
		return nil
	}
	return os.WriteFile(path, append([]byte(line+"\n"), old...), 0o644)
}

package layers

import (
	"errors"
	"maps"
	"net/url"
	"path"
	"reflect"
	"slices"
	"strings"

	"github.com/imgctl/imgctl/internal/base/arch"
	"github.com/imgctl/imgctl/internal/base/digest"
	"github.com/imgctl/imgctl/internal/base/suggest"
	"github.com/imgctl/imgctl/internal/base/yamlfile"
	"github.com/imgctl/imgctl/internal/format/component"
	"github.com/imgctl/imgctl/internal/format/tree"
)

// sourceSpec is one item of `sources:`.
type sourceSpec struct {
	Kinds  kindTable  `yaml:",inline"`
	Verify verifyKeys `yaml:",inline"`

	// The general keys, which a source of any kind may have.
	Arch       []arch.Arch          `yaml:"arch"`
	ArchNames  map[arch.Arch]string `yaml:"archNames" about:"What {arch} stands for on each architecture"`
	Strip      int                  `yaml:"strip" about:"How many leading folders to remove"`
	Only       []string             `yaml:"only" fill:"placeholders" about:"Paths or patterns to take"`
	Omit       []string             `yaml:"omit" fill:"placeholders" about:"Paths or patterns to leave out"`
	Rename     map[string]string    `yaml:"rename" fill:"placeholders" about:"New paths for files or folders"`
	To         string               `yaml:"to" fill:"placeholders" about:"Where the source's root goes"`
	Mode       tree.Perm            `yaml:"mode"`
	License    string               `yaml:"license"`
	VersionURL string               `yaml:"version_url" fill:"placeholders"`

	at yamlfile.Place
	// versions is the definition's `versions:`.
	versions map[string]Version
	// literal is set for a path from the command line, in which braces are only braces.
	literal bool
}

// verifyKeys say which bytes a file must have. Several kinds share these keys, through traits.verifiedBy.
type verifyKeys struct {
	SHA256      digest.SHA256 `yaml:"sha256"`
	SHA512      digest.SHA512 `yaml:"sha512"`
	ChecksumURL string        `yaml:"checksum_url" fill:"placeholders" about:"A file with its SHA-256 or SHA-512"`
}

// kind returns the kind of a valid source.
func (s sourceSpec) kind() kind { return s.Kinds.given()[0] }

func (s sourceSpec) traits() traits { return s.kind().traits(s) }

// hasVersion reports whether the source's pin can give a layer its version.
func (s sourceSpec) hasVersion() bool { return s.traits().version != nil }

func (s sourceSpec) listsVersions() bool { return s.traits().listsVersions }

func (s sourceSpec) validate() error {
	given := slices.Sorted(slices.Values(kindNames(s.Kinds.given())))
	switch {
	case len(given) == 0:
		all := kindNames(s.Kinds.rows())
		last := len(all) - 1
		return s.at.Errorf("a source needs one of %s and %s", strings.Join(all[:last], ", "), all[last])
	case len(given) > 1:
		return s.at.Errorf("this source has both %s and %s; start the second with a - of its own", given[0], given[1])
	}
	if err := s.validateValues(); err != nil {
		return err
	}
	var errs []error
	for _, key := range s.misplacedKeys() {
		errs = append(errs, s.at.Key(key).Errorf("this means nothing for this %s source; remove it", given[0]))
	}
	example := s.expand("1", arch.AMD64)
	errs = append(errs, s.validatePlaceholders(), example.validateAddresses(given[0]), example.validatePatterns())
	return errors.Join(errs...)
}

func (s sourceSpec) validateValues() error {
	if err := s.traits().mistake; err != nil {
		return err
	}
	switch {
	case s.Strip < 0:
		return s.at.Key("strip").Errorf("give the number of leading folders to remove")
	case s.License != "" && !component.ValidLicense(s.License):
		return s.at.Key("license").Errorf("%q is not an SPDX expression; write it as in Apache-2.0 or GPL-2.0-or-later", s.License)
	case slices.Contains(strings.Split(s.To, "/"), ".."):
		return s.at.Key("to").Errorf("write the path without ..")
	case !s.Verify.SHA256.IsZero() && s.Verify.SHA512 != "":
		return s.at.Key("sha512").Errorf("one digest is enough; remove this or sha256")
	}
	for from, to := range sorted(s.Rename) {
		if tree.Clean(from) == "/" || tree.Clean(to) == "/" || slices.Contains(strings.Split(to, "/"), "..") {
			return s.at.Key("rename").Key(from).Errorf("give a path of the source and its new path, without ..")
		}
	}
	return nil
}

// misplacedKeys returns, sorted, the keys that are set but mean nothing for the source.
func (s sourceSpec) misplacedKeys() []string {
	t := s.traits()
	restricted := keyNames(slices.Concat(keysOf(reflect.ValueOf(s.Kinds)), keysOf(reflect.ValueOf(s.Verify))))
	// The first key of another kind can only be an empty list here, which asks for nothing.
	allowed := slices.Concat(keyNames(ownKeys(s.kind())), t.verifiedBy, kindNames(s.Kinds.rows()))
	var misplaced []string
	for _, key := range keysOf(reflect.ValueOf(s)) {
		foreign := slices.Contains(restricted, key.name) && !slices.Contains(allowed, key.name)
		ignored := slices.Contains(t.ignores, key.name)
		if !key.value.IsZero() && (foreign || ignored) {
			misplaced = append(misplaced, key.name)
		}
	}
	slices.Sort(misplaced)
	return misplaced
}

func (s sourceSpec) validatePlaceholders() error {
	known := slices.Collect(maps.Keys(s.placeholders("", arch.AMD64)))
	var errs []error
	s.mapText(func(key, text string) string {
		for _, name := range placeholder.FindAllString(text, -1) {
			if !slices.Contains(known, name) {
				errs = append(errs, s.at.Key(key).Errorf("unknown placeholder %s; %s", name, suggest.Hint(name, known)))
			}
		}
		return text
	})
	return errors.Join(errs...)
}

func (s sourceSpec) validateAddresses(kindName string) error {
	addresses := map[string]string{
		kindName:       s.traits().address,
		"checksum_url": s.Verify.ChecksumURL,
		"version_url":  s.VersionURL,
	}
	var errs []error
	for key, address := range sorted(addresses) {
		if address != "" && !isWebAddress(address) {
			errs = append(errs, s.at.Key(key).Errorf("write a full address that starts with https://"))
		}
	}
	return errors.Join(errs...)
}

func isWebAddress(address string) bool {
	u, err := url.Parse(address)
	return err == nil && u.Host != "" && (u.Scheme == "https" || u.Scheme == "http")
}

func (s sourceSpec) validatePatterns() error {
	var errs []error
	for _, pattern := range slices.Concat(s.Only, s.Omit, s.traits().patterns) {
		if _, err := path.Match(pattern, ""); err != nil {
			errs = append(errs, s.at.Errorf("%q is not a valid pattern; close its [, or escape it with \\", pattern))
		}
	}
	return errors.Join(errs...)
}

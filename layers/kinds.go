package layers

import (
	"context"
	"reflect"

	"github.com/imgctl/imgctl/internal/artifact/lock"
	"github.com/imgctl/imgctl/internal/base/arch"
	"github.com/imgctl/imgctl/internal/format/component"
	"github.com/imgctl/imgctl/internal/format/tree"
	"github.com/imgctl/imgctl/internal/source"
)

// kindTable has a row for each kind of source. A new kind is a file kind_NAME.go and a row here.
//
// The table is a struct so that YAML is decoded into its rows, and the schema is made from them.
type kindTable struct {
	Dir     dirKind     `yaml:",inline"`
	Archive archiveKind `yaml:",inline"`
	URL     urlKind     `yaml:",inline"`
	OCI     ociKind     `yaml:",inline"`
	Go      goKind      `yaml:",inline"`
	Conda   condaKind   `yaml:",inline"`
	Deb     debKind     `yaml:",inline"`
	Sysext  sysextKind  `yaml:",inline"`
	GitHub  githubKind  `yaml:",inline"`
}

// A kind is a struct of the keys that only its sources have. Its first key names the kind, and a source that gives
// that key is of the kind. Placeholders are filled into the keys that have the tag `fill:"placeholders"`.
type kind interface {
	// traits describes s, which is a source of this kind.
	traits(s sourceSpec) traits
	// input returns what pins and fetches s, whose placeholders are filled in.
	input(s sourceSpec, in site) input
}

// traits are all that the rest of the package knows of a source's kind.
// The zero value suits a tree of files that has no version.
type traits struct {
	// mistake is what the kind's own rules find wrong with the source.
	mistake error
	// verifiedBy lists the keys of verifyKeys that the source may have.
	verifiedBy []string
	// ignores lists the general keys, and the kind's own, that would have no effect on the source.
	ignores []string
	// address is where the source is downloaded from, if the kind's first key says so.
	address string
	// patterns are the patterns of paths among the kind's own keys.
	patterns []string

	// root is the default of `to:`. Empty means "/".
	root string
	// placed is set if the input puts its files at `to:` by itself.
	placed bool
	// licenses is set if the input's tree has licence files in source.Licenses.
	licenses bool

	// version returns the upstream version in a pin, or "". It is nil if pins have no version.
	version func(lock.Pin) string
	// newest returns the newest upstream version that fits the partial version with which s was bound.
	// It is nil if the source cannot tell.
	newest func(ctx context.Context, env source.Env, s boundSource) (string, error)
	// listsVersions is set if newest also takes an empty version, for the newest of all.
	listsVersions bool
}

// site is where a source is used.
type site struct {
	// definition has the source, whose paths are relative to the definition's folder.
	definition *Definition
	layerID    string
	arch       arch.Arch
	version    Version
}

// An input is a source for one version and architecture.
type input interface {
	// request names, in the lock, what is asked for. It is empty for an input that needs no pin.
	request() string
	// local reports whether the input is on the disk, so that every build can see whether its pin still holds.
	local() bool
	// resolve returns a new pin, whose Request the caller fills in.
	resolve(ctx context.Context, env source.Env) (lock.Pin, error)
	// fits reports whether a pin has the form that resolve gives. A pin that was edited by hand may have another.
	fits(pin lock.Pin) bool
	// files returns the input's tree, with each node's component set.
	files(ctx context.Context, env source.Env, pin lock.Pin) (*tree.Tree, error)
}

// A packagedInput is an input whose components were built from source packages, which the SBOM names too.
type packagedInput interface {
	// builtFrom returns the source packages, by the package URLs of the components.
	builtFrom(ctx context.Context, env source.Env, pin lock.Pin) (map[string]component.Component, error)
}

// rows returns all kinds, in the table's order, with the values that one source gives their keys.
func (t kindTable) rows() []kind {
	var rows []kind
	for _, row := range reflect.ValueOf(t).Fields() {
		if k, ok := reflect.TypeAssert[kind](row); ok {
			rows = append(rows, k)
		}
	}
	return rows
}

// given returns the kinds whose first key has a value. A valid source has exactly one.
func (t kindTable) given() []kind {
	var given []kind
	for _, k := range t.rows() {
		if ownKeys(k)[0].value.Len() > 0 {
			given = append(given, k)
		}
	}
	return given
}

func ownKeys(k kind) []specKey { return keysOf(reflect.ValueOf(k)) }

func kindNames(kinds []kind) []string {
	names := make([]string, len(kinds))
	for i, k := range kinds {
		names[i] = ownKeys(k)[0].name
	}
	return names
}

// markAs makes every node of a tree part of the component c.
func markAs(t *tree.Tree, c component.Component) *tree.Tree {
	for _, node := range t.All() {
		node.From = &c
	}
	return t
}

package layers

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strings"

	"github.com/imgctl/imgctl/internal/format/tree"
	"github.com/imgctl/imgctl/internal/source"
	"github.com/imgctl/imgctl/internal/source/archive"
)

// urlKind is a file to download. A file whose name ends as an archive's does is unpacked, unless `to:` ends so too.
type urlKind struct {
	Address string `yaml:"url" fill:"placeholders" about:"A file to download"`
}

var archiveSuffixes = []string{".tar", ".tar.gz", ".tgz", ".tar.xz", ".txz", ".tar.zst", ".tar.bz2", ".tbz2", ".zip"}

func namesArchive(name string) bool {
	name, _, _ = strings.Cut(strings.ToLower(name), "?")
	return slices.ContainsFunc(archiveSuffixes, func(suffix string) bool { return strings.HasSuffix(name, suffix) })
}

func (k urlKind) staysOneFile(s sourceSpec) bool {
	return !namesArchive(k.Address) || namesArchive(s.To)
}

func (k urlKind) traits(s sourceSpec) traits {
	t := downloadTraits(k.Address)
	if k.staysOneFile(s) {
		t.placed = true
		t.ignores = []string{"strip", "only", "omit"}
		switch {
		case s.To != "":
			t.ignores = append(t.ignores, "rename")
		case len(s.Rename) == 0:
			t.mistake = s.at.Errorf("say with `to:` where the file goes, as in /usr/bin/tool")
		}
	}
	return t
}

func (k urlKind) input(s sourceSpec, _ site) input {
	return downloadInput{address: k.Address, read: k.reader(s), spec: s}
}

func (k urlKind) reader(s sourceSpec) fileReader {
	if k.staysOneFile(s) {
		return s.placeFile
	}
	return archive.Tree
}

// placeFile returns a tree that has a download at `to:`, or else under its own name for `rename:` to move.
// The file is a program if it ends up in a place for programs.
func (s sourceSpec) placeFile(ctx context.Context, env source.Env, file archive.File) (*tree.Tree, error) {
	content, err := archive.Content(ctx, env, file)
	if err != nil {
		return nil, err
	}
	name := cmp.Or(s.To, "/")
	if strings.HasSuffix(name, "/") {
		name += file.Name
	}
	perm := tree.Perm(0o644)
	if dir := path.Dir(s.renamed(tree.Clean(name))); strings.HasSuffix(dir, "bin") || tree.Within(dir, "/usr/libexec") {
		perm = 0o755
	}
	t := tree.New()
	return t, t.Put(name, tree.NewFile(cmp.Or(s.Mode, perm), content))
}

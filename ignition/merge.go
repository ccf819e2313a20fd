package ignition

import (
	"bytes"
	"errors"
	"slices"

	"github.com/coreos/ignition/v2/config/util"
	"github.com/coreos/ignition/v2/config/v3_4"
	"github.com/coreos/ignition/v2/config/v3_4/types"
	"github.com/vincent-petithory/dataurl"

	"github.com/imgctl/imgctl/internal/base/fault"
	"github.com/imgctl/imgctl/internal/check"
)

// Merge returns one config with all that c and the additions have. Ignition would let a later config override an
// earlier one without a word; here that is an error, which names every such clash.
func (c Config) Merge(additions ...Addition) (Config, error) {
	if len(additions) == 0 {
		return c, nil
	}
	own, _, err := v3_4.ParseCompatibleVersion(c.Ignition)
	if err != nil {
		return Config{}, fault.Input.Errorf("the node's own config is damaged: %w; run `imgctl build` again", err)
	}
	earlier := newOverlaps()
	earlier.add(check.Snippet{Config: own})
	parts := []types.Config{own}
	var errs []error
	for _, a := range additions {
		part := withoutFalseOverwrite(a.Config)
		for _, e := range earlier.add(check.Snippet(a)) {
			errs = append(errs, clashes(e, check.Snippet(a))...)
			part = withoutRepeats(part, e.Config)
		}
		parts = append(parts, part)
	}
	if err := errors.Join(errs...); err != nil {
		return Config{}, err
	}
	return transcribe(leadingComment(c.Butane), check.Join(parts))
}

// WithFile returns c with one more file, which takes the place of any that the OS has there.
func (c Config) WithFile(path string, mode int, text string) (Config, error) {
	a := Addition{File: "added at launch"}
	a.Config.Ignition.Version = types.MaxVersion.String()
	a.Config.Storage.Files = []types.File{textFile(path, mode, text)}
	return c.Merge(a)
}

func textFile(path string, mode int, text string) types.File {
	return types.File{
		Node:          types.Node{Path: path, Overwrite: new(true)},
		FileEmbedded1: types.FileEmbedded1{Mode: &mode, Contents: types.Resource{Source: new("data:," + dataurl.EscapeString(text))}},
	}
}

// withoutRepeats drops what an earlier config has already, where merging it again would change it. Ignition would join
// lists of appended texts and of options, and would keep one file's compression for the other's source.
func withoutRepeats(child, earlier types.Config) types.Config {
	child.Storage.Files = slices.Clone(child.Storage.Files)
	for i, f := range child.Storage.Files {
		if slices.ContainsFunc(earlier.Storage.Files, func(other types.File) bool { return sameFile(f, other) }) {
			child.Storage.Files[i].FileEmbedded1 = types.FileEmbedded1{}
		}
	}
	child.Storage.Filesystems = unlike(child.Storage.Filesystems, earlier.Storage.Filesystems)
	child.Storage.Luks = unlike(child.Storage.Luks, earlier.Storage.Luks)
	child.Storage.Raid = unlike(child.Storage.Raid, earlier.Storage.Raid)
	return child
}

// withoutFalseOverwrite drops each `overwrite: false`, which must not undo an earlier `overwrite: true`.
func withoutFalseOverwrite(child types.Config) types.Config {
	child.Storage.Files = slices.Clone(child.Storage.Files)
	for i, f := range child.Storage.Files {
		if !util.IsTrue(f.Overwrite) {
			child.Storage.Files[i].Overwrite = nil
		}
	}
	child.Storage.Links = slices.Clone(child.Storage.Links)
	for i, l := range child.Storage.Links {
		if !util.IsTrue(l.Overwrite) {
			child.Storage.Links[i].Overwrite = nil
		}
	}
	return child
}

func leadingComment(butane []byte) (comment []byte) {
	for line := range bytes.Lines(butane) {
		if !bytes.HasPrefix(line, []byte("#")) {
			break
		}
		comment = append(comment, line...)
	}
	return comment
}

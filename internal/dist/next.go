package dist

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/imgctl/imgctl/internal/artifact/release"
	"github.com/imgctl/imgctl/internal/base/digest"
	"github.com/imgctl/imgctl/internal/base/fault"
)

// Next collects the artefacts of the build that will replace a dist/ folder. Nothing is written before Commit.
// Its Add methods may be called from several goroutines.
type Next struct {
	dir string
	// earlier is the release that the folder holds now.
	earlier release.Release
	baking  string
	// intact tells of each of its layer images whether the folder still has it.
	intact map[release.File]func() bool

	mu        sync.Mutex
	artefacts []artefact
}

// A WriteFunc writes an artefact's bytes to a new file.
type WriteFunc func(ctx context.Context, path string) error

type artefact struct {
	release.File
	// write is nil for an artefact that the earlier build has, and that is taken over unread.
	write WriteFunc
}

// has reports whether the folder, which is at dir, has an artefact already.
func (n *Next) has(a artefact, dir string) bool {
	if intact := n.intact[a.File]; intact != nil {
		return intact()
	}
	return a.write == nil || a.SHA256.Matches(filepath.Join(dir, a.Path))
}

// Begin starts the next build of a folder, which need not exist. It refuses to replace the build of a newer imgctl.
// baking is the revision that a disk image must have been baked with to stay.
func Begin(dir, baking string) (*Next, error) {
	earlier, err := release.Read(dir)
	if errors.Is(err, release.ErrNewer) {
		return nil, err
	}
	// Any other release that cannot be read has no files to keep or to remove.
	n := &Next{dir: dir, earlier: earlier, baking: baking, intact: map[release.File]func() bool{}}
	// Most builds leave most layer images alone, and reading those back is as much work as all the checks.
	for _, l := range earlier.Layers {
		n.intact[l.Image] = sync.OnceValue(func() bool { return l.Image.SHA256.Matches(filepath.Join(dir, l.Image.Path)) })
	}
	go func() {
		for _, intact := range n.intact {
			intact()
		}
	}()
	return n, nil
}

// Add adds a small artefact.
func (n *Next) Add(path string, data []byte) release.File {
	file := release.File{Path: path, SHA256: digest.Of(data), Size: int64(len(data))}
	n.AddLarge(file, func(_ context.Context, path string) error { return writeNew(path, bytes.NewReader(data)) })
	return file
}

// AddCopy adds an artefact whose bytes are in the file from.
func (n *Next) AddCopy(file release.File, from string) {
	n.AddLarge(file, func(_ context.Context, to string) error { return copyNew(from, to) })
}

// AddLarge adds an artefact whose bytes write supplies, which is called only if the folder lacks them.
func (n *Next) AddLarge(file release.File, write WriteFunc) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.artefacts = append(n.artefacts, artefact{file, write})
}

// Commit makes the folder hold the artefacts and their release.json, and reports whether that changed anything.
// The earlier build's disk images stay where r would bake them alike, and the returned build lists them.
//
// Commit fills a new folder beside the old one and swaps them, so that a failure or a kill at any point leaves one of
// them whole. Files that no build made, such as test results, carry over.
func (n *Next) Commit(ctx context.Context, r release.Release) (_ Build, changed bool, err error) {
	r.DiskImages = n.keepDiskImages(r)
	index, err := r.Encode()
	if err != nil {
		return Build{}, false, err
	}
	n.Add(release.Name, index)
	changed, err = n.replace(ctx)
	return Build{Dir: n.dir, Release: r}, changed, err
}

func (n *Next) replace(ctx context.Context) (changed bool, err error) {
	dir := n.dir
	if target, err := filepath.EvalSymlinks(dir); err == nil {
		dir = target
	}
	staging := sibling(dir, nextSuffix)
	if err := errors.Join(recoverSwap(dir), os.RemoveAll(staging)); err != nil {
		return false, err
	}
	if info, err := os.Stat(dir); err == nil && !info.IsDir() {
		return false, fault.Input.Errorf("%s is not a directory; move it away", dir)
	}

	present := make([]bool, len(n.artefacts))
	for i, a := range n.artefacts {
		present[i] = n.has(a, dir)
	}
	if !slices.Contains(present, false) {
		return false, nil
	}

	defer func() { _ = os.RemoveAll(staging) }() // The next build tries again.
	if err := n.fill(ctx, staging, dir, present); err != nil {
		return false, err
	}
	if _, err := os.Stat(dir); errors.Is(err, fs.ErrNotExist) {
		return true, os.Rename(staging, dir)
	}
	if err := n.carryOver(dir, staging); err != nil {
		return false, err
	}
	return true, swap(staging, dir)
}

// fill puts the artefacts into staging. Those that are present in dir are taken from there.
func (n *Next) fill(ctx context.Context, staging, dir string, present []bool) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(32) // Concurrent flushes share journal commits.
	for i, a := range n.artefacts {
		group.Go(func() error {
			to := filepath.Join(staging, a.Path)
			if err := errors.Join(ctx.Err(), os.MkdirAll(filepath.Dir(to), 0o755)); err != nil {
				return err
			}
			if present[i] {
				return duplicate(filepath.Join(dir, a.Path), to)
			}
			return a.write(ctx, to)
		})
	}
	return group.Wait()
}

// carryOver puts into staging the files of dir that belong to neither the earlier build nor the next.
func (n *Next) carryOver(dir, staging string) error {
	earlier := map[string]bool{}
	for _, f := range n.earlier.Files() {
		earlier[f.Path] = true
	}
	return filepath.WalkDir(dir, func(from string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		name, err := filepath.Rel(dir, from)
		if err != nil || earlier[name] {
			return err
		}
		to := filepath.Join(staging, name)
		if _, err := os.Lstat(to); err == nil {
			return nil
		}
		if err := os.MkdirAll(filepath.Dir(to), 0o755); err != nil {
			return err
		}
		return duplicate(from, to)
	})
}

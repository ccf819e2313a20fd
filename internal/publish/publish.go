package publish

import (
	"slices"

	"github.com/imgctl/imgctl/internal/artifact/feed"
	"github.com/imgctl/imgctl/internal/artifact/release"
	"github.com/imgctl/imgctl/internal/artifact/sign"
	"github.com/imgctl/imgctl/internal/base/digest"
	"github.com/imgctl/imgctl/internal/base/fault"
	"github.com/imgctl/imgctl/internal/project"
	"github.com/imgctl/imgctl/internal/publish/store"
	"github.com/imgctl/imgctl/internal/source"
)

// Editor has all that any change of a destination needs.
type Editor struct {
	Env source.Env
	// Key signs the feeds and the ledger.
	Key sign.Key
	// Trusted has the keys that may have signed what is at the destination already.
	Trusted sign.Keyring
	// DryRun changes nothing.
	DryRun bool
}

func (e Editor) reader(from store.Source) reader { return reader{from: from, keys: e.Trusted} }

// Publisher is a bundle, with all that a Destination needs to take it.
type Publisher struct {
	Editor
	Bundle  *Bundle
	Channel feed.Channel
	// Inputs are kept at the destinations that builds can read from.
	Inputs []Input
	// New starts an empty directory without a look at what the release's address serves.
	New bool
	// Move allows another address than that of the destination's releases.
	Move bool
}

// Published is what a publisher did, or would do.
type Published struct {
	Release digest.SHA256 `json:"release"`
	Changes []Change      `json:"changes"`
}

// Change is a file that was, or would be, written or deleted.
type Change struct {
	Name    string `json:"name"`
	Size    int64  `json:"size"`
	Deleted bool   `json:"deleted,omitempty"`
}

// CheckProjectKey returns an error unless a project has its nodes trust a key.
func CheckProjectKey(p *project.Project, key sign.Key) error {
	if fingerprint := key.Fingerprint(); !slices.Contains(p.Signing.Keys.Fingerprints(), fingerprint) {
		return fault.Input.Errorf("the key %s is not under `keys:` in `signing:` of %s, so no node would trust it; sign with one that is",
			fingerprint, project.Name)
	}
	return nil
}

// CheckKey returns an error unless the nodes of a project's build trust a key.
func CheckKey(p *project.Project, built release.Release, key sign.Key) error {
	if err := CheckProjectKey(p, key); err != nil {
		return err
	}
	if fingerprint := key.Fingerprint(); !slices.Contains(built.Keys, fingerprint) {
		return fault.Input.Errorf("the key %s was added after the build, whose nodes would not trust it; run `imgctl build`", fingerprint)
	}
	return nil
}

// CheckOS returns an error unless the tests of a build count for the OS that its project names.
func CheckOS(p *project.Project, built release.Release) error {
	if built.OS != p.OS.String() {
		return fault.Failed.Errorf("nothing was published, because the last build is for %s, and a pass there does not count for %s, "+
			"the `os:` of %s; build and test without --os and IMGCTL_OS", built.OS, p.OS, project.Name)
	}
	return nil
}

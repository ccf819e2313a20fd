package secrets

import (
	"bytes"
	"strings"

	"github.com/imgctl/imgctl/internal/base/hostpath"
	"github.com/imgctl/imgctl/internal/check"
	"github.com/imgctl/imgctl/internal/format/sysext"
	"github.com/imgctl/imgctl/internal/format/tree"
)

// maxKeyFile is far above the size of a file with keys, and below that of most programs.
const maxKeyFile = 256 << 10

// minKeyFile is the size of the smallest key, one of Ed25519 without its armour.
const minKeyFile = 48

// InLayer finds the key files among a layer's own files. A package or a download is passed over, since many have keys for
// their tests. For that reason a key in an archive of the project is only a guess.
func (s Scanner) InLayer(l sysext.Layer) (findings []check.Finding, _ error) {
	for name, file := range l.Tree.All() {
		inArchive := file.From != nil && file.From.Local
		if file.Kind != tree.File || file.From != nil && !inArchive {
			continue
		}
		if size := file.Content.Size(); size < minKeyFile || size > maxKeyFile {
			continue
		}
		data, err := tree.ReadAll(file.Content)
		if err != nil {
			return nil, err
		}
		if bytes.HasPrefix(data, []byte(check.ELFMagic)) {
			continue
		}
		for _, found := range gravest(s.keys(data), 1) {
			found.Guess = inArchive
			flaw := found.Flaw("it")
			if found.Kind != SigningKey {
				flaw.Remedy = "the layer is published, so leave it out with `omit:`, " +
					"and add it at launch with `imgctl ignition NODE --merge FILE`"
			}
			findings = append(findings, flaw.InLayer(l.ID, pathOnNode(l.Extension(), name)))
		}
	}
	return findings, nil
}

// pathOnNode returns the path under which users know a layer's file. A file for /etc is kept below /usr in the layer.
func pathOnNode(id, name string) string { return strings.TrimPrefix(name, hostpath.Factory(id)) }

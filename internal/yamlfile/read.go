package yamlfile

import (
	"os"
	"path/filepath"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Read returns the path and the text of a file that a user has named, for a caller that hands the text to other parsers
// too. A name that is not absolute is relative to dir.
func Read(dir, name string) (path string, text []byte, err error) {
	if path = name; !filepath.IsAbs(name) {
		path = filepath.Join(dir, name)
	}
	if text, err = os.ReadFile(path); err == nil {
		text, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), text)
	}
	return path, text, err
}

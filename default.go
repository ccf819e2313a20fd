// Package imgctl holds the repository's own project file. The program is in cmd/imgctl.
package imgctl

import _ "embed"

// DefaultProject is the imgctl.yaml that applies in a directory that has none.
//
//go:embed imgctl.yaml
var DefaultProject string

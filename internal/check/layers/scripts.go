package layers

import (
	"fmt"
	"strings"

	"github.com/imgctl/imgctl/internal/check"
)

// packageScripts warns of what the installation of a package would do, and the layer does not.
func (s *subject) packageScripts() error {
	const mostShown = 8
	for name, commands := range s.Undone {
		var shown []string
		for _, command := range commands[:min(len(commands), mostShown)] {
			shown = append(shown, fmt.Sprintf("`%.120s`", command))
		}
		if len(commands) > mostShown {
			shown = append(shown, fmt.Sprintf("%d more", len(commands)-mostShown))
		}
		s.warn(check.PackageScript, name, "the package's script is not run, and nothing does this for it: "+strings.Join(shown, ", "),
			"add what the tool needs of that as files or as lines of tmpfiles.d, and then allow this")
	}
	return nil
}

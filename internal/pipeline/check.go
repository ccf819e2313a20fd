package pipeline

import (
	"strings"

	"github.com/imgctl/imgctl/internal/check"
	"github.com/imgctl/imgctl/internal/fault"
	"github.com/imgctl/imgctl/internal/project"
	"github.com/imgctl/imgctl/internal/source"
)

// maxNotes keeps a layer made from a whole root file system from filling the screen.
const maxNotes = 20

func checkProject(env source.Env, _ *project.Project, all []check.Layer) error {
	return checkLayers(env, all...)
}

func checkLayers(env source.Env, all ...check.Layer) error {
	var lines []string
	for _, l := range all {
		for i, note := range l.Tree.Notes {
			if i == maxNotes {
				env.Log.Warnf("layer %s: and %d more such", l.ID, len(l.Tree.Notes)-i)
				break
			}
			env.Log.Warnf("layer %s: %q %s", l.ID, note.Path, note.Text)
		}
		findings, err := check.Alone(l)
		if err != nil {
			return err
		}
		for _, f := range findings {
			lines = append(lines, f.String())
		}
	}
	if len(lines) > 0 {
		return fault.Input.Errorf("%s", strings.Join(lines, "\n"))
	}
	return nil
}

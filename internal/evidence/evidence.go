// Package evidence is the record of a test run, in dist/evidence/RUN/result.json, beside the run's logs.
package evidence

import (
	"encoding/json"
	"os"
	"path/filepath"
	"time"

	"github.com/google/renameio/v2"

	"github.com/imgctl/imgctl/internal/arch"
	"github.com/imgctl/imgctl/internal/release"
)

const format = 1

// Run is one suite's run.
type Run struct {
	Format int `json:"format"`
	// ID is the name of the run's directory.
	ID          string    `json:"id"`
	Suite       string    `json:"suite"`
	Started     time.Time `json:"started"`
	OS          string    `json:"os"`
	Arch        arch.Arch `json:"arch"`
	Kernel      string    `json:"kernel,omitempty"`
	Accelerator string    `json:"accelerator"`
	// Subjects are the layers and configs that were booted.
	Subjects []release.File `json:"subjects"`
	// StandIns are the container images that the run made, in place of upstream's.
	StandIns []string `json:"standIns,omitempty"`
	Checks   []Check  `json:"checks"`
	// Complete is set once every chosen scenario has run, so that a run that was cut off never reads as a pass.
	Complete bool `json:"complete"`

	dir string
}

// Check is one thing that a scenario looked at.
type Check struct {
	Node     string  `json:"node"`
	Scenario string  `json:"scenario"`
	Name     string  `json:"name"`
	Passed   bool    `json:"passed"`
	Seconds  float64 `json:"seconds"`
	Error    string  `json:"error,omitempty"`
}

// Begin makes the directory for a run in dist.
func Begin(dist string, run Run) (*Run, error) {
	parent := filepath.Join(dist, "evidence")
	if err := os.MkdirAll(parent, 0o755); err != nil {
		return nil, err
	}
	run.Format, run.Started, run.Checks = format, time.Now().UTC().Truncate(time.Second), []Check{}
	dir, err := os.MkdirTemp(parent, run.Started.Format("20060102T150405Z")+"-"+run.Suite+"-")
	if err != nil {
		return nil, err
	}
	run.ID, run.dir = filepath.Base(dir), dir
	return &run, os.Chmod(dir, 0o755)
}

// Path is that of a file in the run's directory.
func (r *Run) Path(name string) string { return filepath.Join(r.dir, name) }

// Save writes the results so far.
func (r *Run) Save() error {
	data, err := json.MarshalIndent(r, "", "  ")
	if err != nil {
		return err
	}
	return renameio.WriteFile(r.Path("result.json"), append(data, '\n'), 0o644, renameio.WithTempDir(r.dir))
}

// Failures returns the checks that did not pass.
func (r *Run) Failures() (failed []Check) {
	for _, c := range r.Checks {
		if !c.Passed {
			failed = append(failed, c)
		}
	}
	return failed
}

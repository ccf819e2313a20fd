package testenv

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/imgctl/imgctl/internal/artifact/release"
	"github.com/imgctl/imgctl/internal/base/cache"
	"github.com/imgctl/imgctl/internal/base/digest"
	"github.com/imgctl/imgctl/internal/base/progress"
	"github.com/imgctl/imgctl/internal/source"
	"github.com/imgctl/imgctl/internal/source/toolbox"
)

const asImgctl = "IMGCTL_TEST_AS_COMMAND"

// Main is a TestMain that lets the test binary be run as the imgctl command, through main.
func Main(m *testing.M, main func() int) {
	if os.Getenv(asImgctl) != "" {
		os.Exit(main())
	}
	os.Exit(m.Run())
}

// Project is a directory in which imgctl is run as a process of its own. The test's package must use Main.
type Project struct {
	Dir   string
	Cache string
	// Environ is added to the test's own.
	Environ []string

	tb testing.TB
}

// NewProject returns an empty directory with an empty cache.
func NewProject(tb testing.TB) *Project {
	tb.Helper()
	// Should a test ever name an outside host, the request ends at a closed port on loopback.
	return &Project{Dir: tb.TempDir(), Cache: tb.TempDir(), tb: tb,
		Environ: []string{"HTTPS_PROXY=http://127.0.0.1:1", "HTTP_PROXY=http://127.0.0.1:1", "NO_PROXY=", "SOURCE_DATE_EPOCH="}}
}

// NewSharedProject returns an empty directory with the user's cache, and the user's way to the package mirrors.
// Such a project builds real packages, so -short skips the test.
func NewSharedProject(tb testing.TB) *Project {
	tb.Helper()
	if testing.Short() {
		tb.Skip("-short leaves out the builds of real packages")
	}
	return &Project{Dir: tb.TempDir(), Cache: os.Getenv("IMGCTL_CACHE"), tb: tb}
}

// ShareTools gives a project with a cache of its own the user's toolbox, with some groups in it.
func (p *Project) ShareTools(groups ...toolbox.Group) {
	var boxes string
	for _, group := range groups {
		boxes = filepath.Dir(Tools(p.tb, group).Path("."))
	}
	if filepath.IsAbs(boxes) {
		must(p.tb, os.Symlink(boxes, filepath.Join(p.Cache, filepath.Base(boxes))))
	}
}

// Env returns the environment of the project's commands, for a test that calls their steps itself.
func (p *Project) Env() source.Env {
	c, err := cache.Open(p.Cache)
	must(p.tb, err)
	return source.Env{Cache: c, Log: progress.New(p.tb.Output())}
}

// Path returns where a file of the project is.
func (p *Project) Path(name string) string { return filepath.Join(p.Dir, name) }

// Write writes a file. A text that starts with #! is made executable.
func (p *Project) Write(name, text string) {
	p.tb.Helper()
	mode := fs.FileMode(0o644)
	if strings.HasPrefix(text, "#!") {
		mode = 0o755
	}
	must(p.tb, errors.Join(os.MkdirAll(filepath.Dir(p.Path(name)), 0o755), os.WriteFile(p.Path(name), []byte(text), mode)))
}

// Read reads a file.
func (p *Project) Read(name string) string {
	p.tb.Helper()
	data, err := os.ReadFile(p.Path(name))
	must(p.tb, err)
	return string(data)
}

// Edit replaces text in a file, which must have it.
func (p *Project) Edit(name, from, to string) {
	p.tb.Helper()
	Contains(p.tb, p.Read(name), from)
	p.Write(name, strings.ReplaceAll(p.Read(name), from, to))
}

// Command returns imgctl with some arguments, not yet started.
func (p *Project) Command(args ...string) *exec.Cmd {
	self, err := os.Executable()
	must(p.tb, err)
	cmd := exec.CommandContext(p.tb.Context(), self, args...)
	cmd.Dir = p.Dir
	cmd.Env = append(append(os.Environ(), asImgctl+"=1", "IMGCTL_CACHE="+p.Cache), p.Environ...)
	return cmd
}

// Result is what a command printed.
type Result struct{ Stdout, Stderr string }

// Run runs imgctl with the words of line, and fails the test unless it exits with code and its standard error has
// each of said.
func (p *Project) Run(line string, code int, said ...string) Result {
	p.tb.Helper()
	return p.Finish(p.Command(strings.Fields(line)...), code, said...)
}

// Finish is Run for a command that the test has changed.
func (p *Project) Finish(cmd *exec.Cmd, code int, said ...string) Result {
	p.tb.Helper()
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	err := cmd.Run()
	if cmd.ProcessState.ExitCode() != code {
		p.tb.Fatalf("imgctl %q: got %v, want exit code %d\n%s%s", cmd.Args[1:], err, code, &stdout, &stderr)
	}
	Contains(p.tb, stderr.String(), said...)
	return Result{stdout.String(), stderr.String()}
}

// Passes runs a suite, which must pass the checks whose names start so.
func (p *Project) Passes(line string, checks ...string) Result {
	p.tb.Helper()
	result := p.Run(line, 0)
	for _, check := range checks {
		// Where guests run side by side, a line also names its node and scenario.
		if !regexp.MustCompile(`ok   (\S+: )?` + regexp.QuoteMeta(check)).MatchString(result.Stderr) {
			p.tb.Errorf("the check %q did not pass:\n%s", check, result.Stderr)
		}
	}
	return result
}

// Release returns the last build's release.json.
func (p *Project) Release() release.Release {
	p.tb.Helper()
	r, err := release.Read(p.Path("dist"))
	must(p.tb, err)
	return r
}

// Digests returns the digests of all files below a directory of the project, by their paths in it.
func (p *Project) Digests(dir string) map[string]string {
	p.tb.Helper()
	sums := map[string]string{}
	must(p.tb, filepath.WalkDir(p.Path(dir), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		sum, _, err := digest.OfFile(path)
		sums[strings.TrimPrefix(path, p.Path(dir)+"/")] = sum.String()
		return err
	}))
	return sums
}

// Contains fails the test unless text has each of parts.
func Contains(tb testing.TB, text string, parts ...string) {
	tb.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			tb.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

// Lacks fails the test if text has any of parts.
func Lacks(tb testing.TB, text string, parts ...string) {
	tb.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			tb.Errorf("%q should not be in:\n%s", part, text)
		}
	}
}

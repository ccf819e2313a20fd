//go:build linux

package layers_test

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/imgctl/imgctl/internal/base/arch"
	"github.com/imgctl/imgctl/internal/check"
	layercheck "github.com/imgctl/imgctl/internal/check/layers"
	"github.com/imgctl/imgctl/internal/check/osprofile"
	"github.com/imgctl/imgctl/layers"
)

var update = flag.Bool("update", false, "write docs/catalog.md anew, which builds every stock layer")

const (
	catalogPage  = "../docs/catalog.md"
	catalogStart = `# The stock layers

<!-- Made from layers/catalog by: go test ./layers -run TestCatalogPage -update -timeout 1h -->

Name one under ` + "`layers:`" + `, or put it inside another with ` + "`with:`" + `. Each builds for amd64 and arm64. Its tests run with
` + "`imgctl test layers`" + `, and a test's name says what it leaves untried. "LTS" says whether the checks pass against the built-in
profile of [Flatcar LTS](checks.md#flatcar-lts). **The tests have run on the reference OS for amd64, and not on Flatcar.**

| Layer | What it is | Commands | Tests | LTS |
| --- | --- | --- | --- | --- |
`
)

// builtColumns returns the commands of a stock layer, and whether LTS takes the layer.
func builtColumns(t *testing.T, l layers.Layer) (commands, onLTS string) {
	t.Helper()
	if l.ID == "kubernetes" {
		l.Version, l.From = "1.34", []string{"conda-forge"}
	}
	built := assembleRemembered(t, l)
	profile, err := osprofile.Builtin(arch.Host(), true)
	noError(t, err)
	findings, err := layercheck.Check(profile, built)
	noError(t, err)
	onLTS = "yes"
	if slices.ContainsFunc(l.Allowances().Sift(findings), func(f check.Finding) bool { return f.Severity == check.Error }) {
		onLTS = "no"
	}
	return "`" + strings.Join(built.Commands(), "`, `") + "`", onLTS
}

// Without -update, the two columns that take a build are left as the page has them.
func TestCatalogPage(t *testing.T) {
	t.Parallel()
	old, err := os.ReadFile(catalogPage)
	noError(t, err)
	page := catalogStart
	for _, name := range layers.StockNames() {
		definition, err := layers.Stock(name)
		noError(t, err)
		l := layers.Layer{ID: name, Definition: definition}
		noError(t, l.Validate())
		var tests []string
		for _, test := range l.Tests() {
			tests = append(tests, test.Name)
		}
		if tests == nil {
			t.Errorf("the stock layer %s has no test", name)
		}
		row := fmt.Sprintf("| [%s](../layers/catalog/%[1]s/layer.yaml) | ", name)
		_, rest, _ := strings.Cut(string(old), row)
		cells := append(strings.FieldsFunc(rest, func(r rune) bool { return r == '|' }), "", "", "", "")
		commands, onLTS := strings.TrimSpace(cells[1]), strings.TrimSpace(cells[3])
		if *update {
			commands, onLTS = builtColumns(t, l)
		}
		page += row + strings.Join([]string{definition.Description(), commands, strings.Join(tests, "; "), onLTS}, " | ") + " |\n"
	}
	if *update {
		noError(t, os.WriteFile(catalogPage, []byte(page), 0o644))
	} else if diff := cmp.Diff(string(old), page); diff != "" {
		t.Errorf("the page is out of date; run this test with -update (-page +layers):\n%s", diff)
	}
}

package yamlfile_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/imgctl/imgctl/internal/base/yamlfile"
)

type heir struct {
	Lineage yamlfile.Lineage  `yaml:",inline"`
	Name    string            `yaml:"name"`
	On      bool              `yaml:"on"`
	Items   []string          `yaml:"items"`
	Labels  map[string]string `yaml:"labels"`
	Rows    []heirRow         `yaml:"rows"`
}

type heirRow struct {
	Key  string `yaml:"key"`
	Text string `yaml:"text"`
}

type heirs struct {
	Defaults heir            `yaml:"defaults"`
	All      map[string]heir `yaml:"all" inherits:"defaults"`
}

const ancestors = `all:
  grandchild:
    extends: child
    without: [name, {items: b, labels: x, rows: {key: one}}]
  child:
    extends: plain
    on: false
    items: [a, b]
    labels: {y: own}
    rows: [{text: t, key: one}, {key: two}]
  plain:
defaults:
  name: first
  on: true
  items: a
  labels: {x: "1", y: "2"}
  rows: {key: one, text: t}
`

func TestEntriesInherit(t *testing.T) {
	var got heirs
	at, err := yamlfile.Decode("f", []byte(ancestors), 1, &got)
	if err != nil {
		t.Fatal(err)
	}
	one, two := heirRow{"one", "t"}, heirRow{Key: "two"}
	want := map[string]heir{
		"plain": got.Defaults,
		"child": {Name: "first", Items: []string{"a", "b"}, Labels: map[string]string{"x": "1", "y": "own"},
			Rows: []heirRow{one, two}},
		"grandchild": {Items: []string{"a"}, Labels: map[string]string{"y": "own"}, Rows: []heirRow{two}},
	}
	if diff := cmp.Diff(want, got.All); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	child := at.Key("all").Key("child")
	for line, place := range map[int]yamlfile.Place{
		13: child.Key("name"), 15: child.Key("items").Index(0), 8: child.Key("items").Index(1), 16: child.Key("labels").Key("x"),
		9: at.Key("all").Key("grandchild").Key("labels").Key("y"),
	} {
		if !strings.HasPrefix(place.String(), fmt.Sprintf("f:%d:", line)) {
			t.Errorf("%s want line %d", place, line)
		}
	}
}

func TestMistakesOfInheritanceAreNamedOnce(t *testing.T) {
	for mistake, want := range map[[2]string]string{
		{"extends: plain", "extends: grandchild"}: "grandchild extends child extends grandchild",
		{"extends: plain", "extends: child"}:      "f:6: all.child.extends: this makes a loop",
		{"extends: plain", "extends: plane"}:      `f:6: all.child.extends: there is no "plane"`,
		{"items: b,", "items: c,"}:                "f:4: all.grandchild.without.items: no inherited item",
		{"[name,", "[nome,"}:                      `no key "nome" is inherited`,
		{"name: first", "nome: first"}:            "f:13: defaults.nome: unknown key",
		{"name: first", "extends: plain"}:         "the defaults inherit nothing",
	} {
		_, err := yamlfile.Decode("f", []byte(strings.Replace(ancestors, mistake[0], mistake[1], 1)), 1, &heirs{})
		if err == nil || strings.Count(err.Error(), want) != 1 {
			t.Errorf("with %q got %v, want %q once", mistake[1], err, want)
		}
	}
}

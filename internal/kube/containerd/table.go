package containerd

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/imgctl/imgctl/internal/base/yamlfile"
)

// A table is a part of a TOML file. Its values have whatever types their writers gave them, since containerd's plugins are not
// ours to know.
type table map[string]any

func parse(text []byte) (table, error) {
	t := table{}
	err := toml.Unmarshal(text, &t)
	if placed, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := placed.Position()
		err = fmt.Errorf("line %d: %w", line, err)
	}
	return t, err
}

// at returns the table below some keys, and makes it if it is missing.
func (t table) at(keys ...string) table {
	for _, key := range keys {
		below, isTable := t[key].(map[string]any)
		if !isTable {
			below = map[string]any{}
			t[key] = below
		}
		t = below
	}
	return t
}

// merge puts the values of another table on top. Tables merge, and all else replaces.
func (t table) merge(other table) {
	for key, value := range other {
		if below, isTable := value.(map[string]any); isTable {
			t.at(key).merge(below)
		} else {
			t[key] = value
		}
	}
}

// valueOf gives a value of YAML the type that it looks like. Quotes keep it text.
func valueOf(v yamlfile.Value) any {
	switch v.Form {
	case yamlfile.List:
		items := []any{}
		for _, item := range v.Items {
			items = append(items, valueOf(item))
		}
		return items
	case yamlfile.Keyed:
		keys := map[string]any{}
		for key, value := range v.Keys {
			keys[key] = valueOf(value)
		}
		return keys
	}
	if number, err := strconv.ParseInt(v.Text, 10, 64); err == nil && !v.Quoted {
		return number
	}
	if truth := strings.ToLower(v.Text); (truth == "true" || truth == "false") && !v.Quoted {
		return truth == "true"
	}
	return v.Text
}

package yamlfile

import (
	"maps"
	"slices"

	"go.yaml.in/yaml/v3"
)

// Form says which part of a Value is in use.
type Form int

// The forms.
const (
	Absent Form = iota
	Single
	List
	Keyed
)

// Value is a part of a file whose types are not known until later. Its lines are in the file's Place.
type Value struct {
	Form Form
	// Text is a single value as it was typed.
	Text string
	// Quoted is set if Text was in quotes, so that YAML would not take it for a number.
	Quoted bool
	Items  []Value
	Keys   map[string]Value
}

// Text returns a single value.
func Text(text string) Value { return Value{Form: Single, Text: text} }

// Items returns a list.
func Items(items ...Value) Value { return Value{Form: List, Items: items} }

// Keys returns keys with values.
func Keys(keys map[string]Value) Value { return Value{Form: Keyed, Keys: keys} }

// Equal reports whether two values have the same form and text, however that was quoted.
func (v Value) Equal(other Value) bool {
	return v.Form == other.Form && v.Text == other.Text &&
		slices.EqualFunc(v.Items, other.Items, Value.Equal) && maps.EqualFunc(v.Keys, other.Keys, Value.Equal)
}

// UnmarshalYAML implements yaml.Unmarshaler.
func (v *Value) UnmarshalYAML(node *yaml.Node) error {
	switch node.Kind {
	case yaml.MappingNode:
		*v = Keys(nil)
		return node.Decode(&v.Keys)
	case yaml.SequenceNode:
		*v = Items()
		return node.Decode(&v.Items)
	}
	*v = Value{Form: Single, Text: node.Value, Quoted: node.Style != 0}
	return nil
}

// MarshalYAML implements yaml.Marshaler.
func (v Value) MarshalYAML() (any, error) {
	switch v.Form {
	case Keyed:
		return v.Keys, nil
	case List:
		return v.Items, nil
	case Absent:
		return nil, nil
	}
	unquoted := &yaml.Node{Kind: yaml.ScalarNode, Value: v.Text}
	if v.Quoted || isNull(unquoted) {
		return v.Text, nil
	}
	return unquoted, nil
}

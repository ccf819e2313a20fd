package yamlfile

import (
	"encoding"
	"maps"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/imgctl/imgctl/internal/base/suggest"
)

// shaper compares a document with the type that the document is meant for, and records each key's line. Its methods
// return a copy without aliases, in the form that the library decodes as the user meant it.
type shaper struct {
	// budget is the number of values that may yet be visited. At 0 the walk ends.
	budget int
	// depth is the nesting within a Value.
	depth int
	errs  []error
}

// fail records a mistake, and returns nil in place of the node.
func (s *shaper) fail(at Place, format string, args ...any) *yaml.Node {
	if len(s.errs) < maxErrors {
		s.errs = append(s.errs, at.Errorf(format, args...))
	} else {
		s.budget = 0
	}
	return nil
}

// follow resolves an alias. It returns nil once the document has proved too large, as a cycle of aliases does.
func (s *shaper) follow(node *yaml.Node, at Place) *yaml.Node {
	s.budget--
	if s.budget == 0 {
		s.fail(at, "with its aliases expanded the file has more than %d values; use fewer aliases", maxValues)
	}
	if s.budget <= 0 {
		return nil
	}
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func isNull(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.ShortTag() == "!!null" }

// shape returns the copy of a node that is meant for the type t.
func (s *shaper) shape(node *yaml.Node, t reflect.Type, at Place) *yaml.Node {
	node = s.follow(node, at)
	if node == nil || isNull(node) {
		return node
	}
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	target := reflect.New(t).Interface()
	if either, ok := target.(mappingOrName); ok {
		if t = either.mappingType(); node.Kind == yaml.ScalarNode {
			t = reflect.TypeFor[string]()
		}
	}
	_, isText := target.(encoding.TextUnmarshaler)
	switch kind := t.Kind(); {
	case t == reflect.TypeFor[Value]():
		return s.free(node, at)
	case isText && node.Kind == yaml.MappingNode && len(fieldsOf(t)) > 0:
		// A struct that has keys and a short form as text may be written either way.
	case isText || kind != reflect.Struct && kind != reflect.Map && kind != reflect.Slice:
		return s.scalar(node, t, at)
	case kind == reflect.Slice:
		return s.list(node, t.Elem(), at)
	case node.Kind != yaml.MappingNode:
		return s.fail(at, "expected keys with values, as in `key: value`, but found %s", describe(node))
	}
	return s.mapping(node, t, at)
}

// free shapes a Value, which takes whatever form the user gave it.
func (s *shaper) free(node *yaml.Node, at Place) *yaml.Node {
	s.depth++
	if s.depth > maxDepth {
		s.fail(at, "values are nested more than %d deep; an alias must not refer to a value that contains it", maxDepth)
		s.budget = 0
	}
	defer func() { s.depth-- }()
	switch node.Kind {
	case yaml.MappingNode:
		return s.mapping(node, reflect.TypeFor[map[string]Value](), at)
	case yaml.SequenceNode:
		return s.list(node, reflect.TypeFor[Value](), at)
	}
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: node.Value, Style: node.Style}
}

func (s *shaper) scalar(node *yaml.Node, t reflect.Type, at Place) *yaml.Node {
	if node.Kind != yaml.ScalarNode {
		return s.fail(at, "expected a single value but found %s; quote text that starts with { or [", describe(node))
	}
	target := reflect.New(t).Interface()
	text := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: node.Value}
	if parser, ok := target.(encoding.TextUnmarshaler); ok {
		if err := parser.UnmarshalText([]byte(node.Value)); err != nil {
			return s.fail(at, "%w", err)
		}
		return text
	}
	if t.Kind() == reflect.String {
		return text
	}
	unquoted := &yaml.Node{Kind: yaml.ScalarNode, Value: node.Value}
	switch err := unquoted.Decode(target); {
	case t.Kind() == reflect.Bool && err != nil:
		return s.fail(at, "expected true or false but found %q", node.Value)
	case t.Kind() != reflect.Bool && (err != nil || unquoted.ShortTag() != "!!int"):
		return s.fail(at, "expected a whole number but found %q", node.Value)
	}
	return unquoted
}

func (s *shaper) list(node *yaml.Node, element reflect.Type, at Place) *yaml.Node {
	items := node.Content
	if node.Kind != yaml.SequenceNode {
		items = []*yaml.Node{node}
	}
	out := &yaml.Node{Kind: yaml.SequenceNode}
	for i, item := range items {
		if s.budget <= 0 {
			break
		}
		at.lines[at.Index(i).path] = item.Line
		if isNull(item) || item.Kind == yaml.AliasNode && isNull(item.Alias) {
			s.fail(at.Index(i), "the list item is empty; fill it in or remove it")
		}
		out.Content = append(out.Content, s.shape(item, element, at.Index(i)))
	}
	return out
}

func (s *shaper) mapping(node *yaml.Node, t reflect.Type, at Place) *yaml.Node {
	out := &yaml.Node{Kind: yaml.MappingNode}
	fields := fieldsOf(t)
	for _, p := range s.pairs(node, at, 0) {
		name := p.key.Value
		at.lines[at.Key(name).path] = p.key.Line
		keyType, valueType := reflect.TypeFor[string](), fields[name].Type
		switch {
		case t.Kind() == reflect.Map && t.Elem().Kind() == reflect.Bool && isNull(p.value):
			s.fail(at.Key(name), "expected true or false but found nothing")
			continue
		case t.Kind() == reflect.Map:
			keyType, valueType = t.Key(), t.Elem()
		case valueType == nil && strings.HasPrefix(name, "x-"):
			continue // A place for anchors, as in Compose files.
		case valueType == nil:
			s.fail(at.Key(name), "unknown key; %s", suggest.Hint(name, slices.Collect(maps.Keys(fields))))
			continue
		}
		key := s.scalar(p.key, keyType, at.Key(name))
		value := s.shape(p.value, valueType, at.Key(name))
		out.Content = append(out.Content, key, value)
	}
	if s.budget > 0 {
		s.inheritAll(out, node, fields, at)
	}
	return out
}

type pair struct{ key, value *yaml.Node }

const maxDepth = 32

// pairs returns a mapping's own pairs, and then the pairs that "<<" brings in for keys that the mapping lacks.
func (s *shaper) pairs(node *yaml.Node, at Place, depth int) []pair {
	if node.Kind != yaml.MappingNode || depth > maxDepth {
		at.line = node.Line
		s.fail(at, "<< must refer to other keys with values, and not to itself")
		s.budget = 0
		return nil
	}
	if len(node.Content) > 2*maxKeys {
		s.fail(at, "it has more than %d keys, which is the limit; split it", maxKeys)
		return nil
	}
	var own, merged []pair
	seen := map[string]int{} // the line of each key
	for kv := range slices.Chunk(node.Content, 2) {
		key := s.follow(kv[0], at)
		switch {
		case key == nil:
		case key.ShortTag() == "!!merge":
			merged = append(merged, s.merged(kv[1], at, depth+1)...)
		case seen[key.Value] > 0:
			here := at.Key(key.Value)
			here.line = key.Line
			s.fail(here, "the key is repeated; join it with the one on line %d", seen[key.Value])
		default:
			seen[key.Value] = key.Line
			own = append(own, pair{key, kv[1]})
		}
	}
	for _, p := range merged {
		if seen[p.key.Value] == 0 {
			seen[p.key.Value] = p.key.Line
			own = append(own, p)
		}
	}
	return own
}

// merged returns the pairs of the mapping, or list of mappings, that is the value of a "<<".
func (s *shaper) merged(value *yaml.Node, at Place, depth int) (pairs []pair) {
	sources := []*yaml.Node{value}
	if value.Kind == yaml.SequenceNode {
		sources = value.Content
	}
	for _, source := range sources {
		if source = s.follow(source, at); source != nil {
			pairs = append(pairs, s.pairs(source, at, depth)...)
		}
	}
	return pairs
}

// fieldsOf returns a struct's fields by key. Fields without a yaml tag are not part of the file.
func fieldsOf(t reflect.Type) map[string]reflect.StructField {
	fields := map[string]reflect.StructField{}
	if t.Kind() != reflect.Struct {
		return fields
	}
	for field := range t.Fields() {
		switch name, option, _ := strings.Cut(field.Tag.Get("yaml"), ","); {
		case option == "inline":
			maps.Copy(fields, fieldsOf(field.Type))
		case name != "" && name != "-":
			fields[name] = field
		}
	}
	return fields
}

// describe names a node's form for a message.
func describe(node *yaml.Node) string {
	switch node.Kind {
	case yaml.MappingNode:
		return "keys with values"
	case yaml.SequenceNode:
		return "a list"
	}
	return "the single value `" + strings.ToValidUTF8(node.Value[:min(len(node.Value), 60)], "") + "`"
}

package yamlfile

import (
	"cmp"
	"encoding"
	"maps"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/imgctl/imgctl/internal/base/suggest"
)

// Lineage has the keys by which an entry of a map takes values from another. The entries' type embeds it inline, and the
// map's field has the tag `inherits:"KEY"`, where KEY is the sibling with the defaults of all entries.
//
// Maps merge, lists append without repeats, and single values replace. An inherited value keeps the line that it was written on.
type Lineage struct {
	Extends string `yaml:"extends" about:"Another entry, whose values this one starts from"`
	Without Value  `yaml:"without" about:"Inherited keys and list items to drop, as in {layers: [agent]}"`
}

const (
	extendsKey = "extends"
	withoutKey = "without"
)

// family resolves the entries of one map. All its nodes have passed the shaper once.
type family struct {
	*shaper
	entryType reflect.Type
	at        Place
	defaults  *yaml.Node
	entries   map[string]*yaml.Node
	resolved  map[string]*yaml.Node
}

// inherit returns a map of entries with all that each inherits, or nil if none inherits anything.
func (s *shaper) inherit(entries, defaults *yaml.Node, entryType reflect.Type, at Place) *yaml.Node {
	f := family{shaper: s, entryType: entryType, at: at, defaults: defaults}
	f.entries, f.resolved = map[string]*yaml.Node{}, map[string]*yaml.Node{}
	pairs := f.pairsOf(entries)
	inherits := defaults != nil
	for _, p := range pairs {
		f.entries[p.key.Value] = p.value
		inherits = inherits || f.valueOf(p.value, extendsKey) != nil || f.valueOf(p.value, withoutKey) != nil
	}
	if !inherits {
		return nil
	}
	for i, p := range pairs {
		pairs[i].value = cmp.Or(f.resolve(p.key.Value, nil), mappingOf(nil))
	}
	return mappingOf(pairs)
}

// plain resolves an alias, and returns nil for a value that is missing or empty.
func plain(node *yaml.Node) *yaml.Node {
	if node != nil && node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	if node == nil || isNull(node) {
		return nil
	}
	return node
}

func (s *shaper) pairsOf(node *yaml.Node) []pair {
	if node = plain(node); node == nil || node.Kind != yaml.MappingNode {
		return nil
	}
	return s.pairs(node, Place{}, 0)
}

func (s *shaper) valueOf(node *yaml.Node, key string) *yaml.Node {
	for _, p := range s.pairsOf(node) {
		if p.key.Value == key {
			return plain(p.value)
		}
	}
	return nil
}

// itemsOf returns the items of a list, which may be written as its only item.
func itemsOf(node *yaml.Node) []*yaml.Node {
	switch node = plain(node); {
	case node == nil:
		return nil
	case node.Kind == yaml.SequenceNode:
		return node.Content
	}
	return []*yaml.Node{node}
}

func mappingOf(pairs []pair) *yaml.Node {
	out := &yaml.Node{Kind: yaml.MappingNode}
	for _, p := range pairs {
		out.Content = append(out.Content, p.key, p.value)
	}
	return out
}

// resolve returns an entry with all that it inherits. heirs are the entries that wait for it.
func (f family) resolve(name string, heirs []string) *yaml.Node {
	if done, found := f.resolved[name]; found {
		return done
	}
	own, at := f.entries[name], f.at.Key(name)
	inherited := f.defaults
	if parent := f.valueOf(own, extendsKey); parent != nil {
		heirs = append(heirs, name)
		switch _, exists := f.entries[parent.Value]; {
		case !exists:
			f.fail(at.Key(extendsKey), "there is no %q to extend; %s", parent.Value,
				suggest.Hint(parent.Value, slices.Sorted(maps.Keys(f.entries))))
		case slices.Contains(heirs, parent.Value):
			loop := append(slices.Clone(heirs[slices.Index(heirs, parent.Value):]), parent.Value)
			f.fail(at.Key(extendsKey), "this makes a loop (%s); remove one `extends:`", strings.Join(loop, " extends "))
		default:
			inherited = f.resolve(parent.Value, heirs)
		}
	}
	inherited = f.drop(inherited, f.valueOf(own, withoutKey), f.entryType, at.Key(withoutKey))
	isLineage := func(p pair) bool { return p.key.Value == extendsKey || p.key.Value == withoutKey }
	f.resolved[name] = f.merge(inherited, mappingOf(slices.DeleteFunc(f.pairsOf(own), isLineage)), f.entryType)
	return f.resolved[name]
}

// formOf says how a node that is meant for the type t is inherited.
func formOf(node *yaml.Node, t reflect.Type) Form {
	isText := reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]())
	switch {
	case t.Kind() == reflect.Slice, node.Kind == yaml.SequenceNode:
		return List
	case node.Kind == yaml.MappingNode && !isText:
		return Keyed
	}
	return Single
}

// typeBelow returns the type of a key's value.
func typeBelow(t reflect.Type, key string) reflect.Type {
	if t.Kind() == reflect.Map {
		return t.Elem()
	}
	return cmp.Or(fieldsOf(t)[key].Type, reflect.TypeFor[Value]())
}

func (f family) merge(inherited, own *yaml.Node, t reflect.Type) *yaml.Node {
	if plain(inherited) == nil || plain(own) == nil {
		return cmp.Or(plain(own), plain(inherited), own)
	}
	inherited, own = plain(inherited), plain(own)
	switch form := formOf(own, t); {
	case form == Single || form != formOf(inherited, t):
		return own
	case form == List:
		before := itemsOf(inherited)
		added := slices.DeleteFunc(slices.Clone(itemsOf(own)), func(item *yaml.Node) bool {
			return slices.ContainsFunc(before, func(other *yaml.Node) bool { return f.same(item, other) })
		})
		return &yaml.Node{Kind: yaml.SequenceNode, Content: slices.Concat(before, added)}
	}
	pairs := f.pairsOf(inherited)
	for _, p := range f.pairsOf(own) {
		i := slices.IndexFunc(pairs, func(other pair) bool { return other.key.Value == p.key.Value })
		if i < 0 {
			pairs = append(pairs, p)
		} else if plain(p.value) != nil {
			pairs[i] = pair{p.key, f.merge(pairs[i].value, p.value, typeBelow(t, p.key.Value))}
		}
	}
	return mappingOf(pairs)
}

func (f family) same(a, b *yaml.Node) bool {
	a, b = plain(a), plain(b)
	switch {
	case a == nil || b == nil || a.Kind != b.Kind:
		return a == b
	case a.Kind == yaml.MappingNode:
		return f.hasAll(a, b) && f.hasAll(b, a)
	}
	return a.Value == b.Value && slices.EqualFunc(a.Content, b.Content, f.same)
}

// hasAll reports whether the mapping whole has each key of the mapping part, with the same value.
func (f family) hasAll(whole, part *yaml.Node) bool {
	return !slices.ContainsFunc(f.pairsOf(part), func(p pair) bool { return !f.same(f.valueOf(whole, p.key.Value), p.value) })
}

// inheritAll replaces each map of a shaped struct whose field has the tag `inherits`. node is the struct as it was written.
func (s *shaper) inheritAll(shaped, node *yaml.Node, fields map[string]reflect.StructField, at Place) {
	for kv := range slices.Chunk(shaped.Content, 2) {
		if len(s.errs) > 0 {
			return
		}
		name := kv[0].Value
		defaultsKey := fields[name].Tag.Get("inherits")
		if defaultsKey == "" {
			continue
		}
		defaults := s.valueOf(node, defaultsKey)
		for _, key := range []string{extendsKey, withoutKey} {
			if s.valueOf(defaults, key) != nil {
				s.fail(at.Key(defaultsKey).Key(key), "the defaults inherit nothing; move this to an entry under `%s:`", name)
				return
			}
		}
		whole := s.inherit(s.valueOf(node, name), defaults, fields[name].Type.Elem(), at.Key(name))
		if whole != nil && len(s.errs) == 0 {
			kv[1] = s.shape(whole, fields[name].Type, at.Key(name))
		}
	}
}

package yamlfile

import (
	"reflect"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/imgctl/imgctl/internal/base/suggest"
)

// drop returns an inherited value without some parts. A name drops a key or an item, and keys with values lead further down.
// In a list, keys with values drop each item that has them.
func (f family) drop(inherited, parts *yaml.Node, t reflect.Type, at Place) *yaml.Node {
	for _, part := range itemsOf(parts) {
		part = plain(part)
		switch inherited = plain(inherited); {
		case inherited != nil && formOf(inherited, t) == List:
			inherited = f.dropItem(inherited, part, at)
		case part.Kind == yaml.MappingNode:
			for _, p := range f.pairsOf(part) {
				inherited = f.dropKey(inherited, p.key.Value, p.value, t, at)
			}
		default:
			inherited = f.dropKey(inherited, part.Value, nil, t, at)
		}
	}
	return inherited
}

func (f family) dropItem(list, part *yaml.Node, at Place) *yaml.Node {
	var names []string
	items := itemsOf(list)
	left := slices.DeleteFunc(slices.Clone(items), func(item *yaml.Node) bool {
		names = append(names, plain(item).Value)
		return f.same(item, part) || len(f.pairsOf(part)) > 0 && f.hasAll(item, part)
	})
	if len(left) == len(items) {
		f.fail(at, "no inherited item matches %s; %s", describe(part), suggest.Hint(part.Value, names))
	}
	return &yaml.Node{Kind: yaml.SequenceNode, Content: left}
}

// dropKey drops the parts of a key's value, or without parts the whole key.
func (f family) dropKey(mapping *yaml.Node, key string, parts *yaml.Node, t reflect.Type, at Place) *yaml.Node {
	pairs := f.pairsOf(mapping)
	var keys []string
	for _, p := range pairs {
		keys = append(keys, p.key.Value)
	}
	switch i := slices.Index(keys, key); {
	case i < 0:
		f.fail(at, "no key %q is inherited here; %s", key, suggest.Hint(key, keys))
		return mapping
	case plain(parts) == nil:
		pairs = slices.Delete(pairs, i, i+1)
	default:
		pairs[i].value = f.drop(pairs[i].value, parts, typeBelow(t, key), at.Key(key))
	}
	return mappingOf(pairs)
}

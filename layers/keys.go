package layers

import (
	"maps"
	"reflect"
	"slices"
)

// specKey is a YAML key of a source, and the field that holds the key's value.
type specKey struct {
	name  string
	value reflect.Value
	// fill is set if the value may have placeholders.
	fill bool
}

// keysOf returns the keys of a struct and of the structs that it inlines, in the order of their fields.
func keysOf(holder reflect.Value) []specKey {
	var keys []specKey
	for field, value := range holder.Fields() {
		switch name := field.Tag.Get("yaml"); name {
		case "":
		case ",inline":
			keys = append(keys, keysOf(value)...)
		default:
			keys = append(keys, specKey{name: name, value: value, fill: field.Tag.Get("fill") == "placeholders"})
		}
	}
	return keys
}

func keyNames(keys []specKey) []string {
	names := make([]string, len(keys))
	for i, key := range keys {
		names[i] = key.name
	}
	return names
}

// rewrite applies change to each text in the key's value. Lists and maps are copied first, as other sources share them.
func (k specKey) rewrite(change func(text string) string) {
	switch value := k.value.Addr().Interface().(type) {
	case *string:
		*value = change(*value)
	case *[]string:
		*value = slices.Clone(*value)
		for i, text := range *value {
			(*value)[i] = change(text)
		}
	case *map[string]string:
		written := *value
		*value = maps.Clone(written)
		clear(*value)
		for name, text := range sorted(written) {
			(*value)[change(name)] = change(text)
		}
	}
}

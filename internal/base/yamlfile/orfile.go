package yamlfile

import (
	"reflect"

	"go.yaml.in/yaml/v3"
)

// OrFile is a mapping of names to T that users write in place, or in a file whose name they give instead.
type OrFile[T any] struct {
	name    string
	inPlace map[string]T
}

// mappingOrName is implemented by every OrFile.
type mappingOrName interface{ mappingType() reflect.Type }

func (OrFile[T]) mappingType() reflect.Type { return reflect.TypeFor[map[string]T]() }

// UnmarshalYAML implements yaml.Unmarshaler.
func (o *OrFile[T]) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind == yaml.ScalarNode {
		return node.Decode(&o.name)
	}
	return node.Decode(&o.inPlace)
}

// Load returns the mapping and its place. at is the place of the OrFile, and a file's name is relative to dir.
func (o OrFile[T]) Load(dir string, newestFormat int, at Place) (mapping map[string]T, _ Place, _ error) {
	if o.name == "" {
		return o.inPlace, at, nil
	}
	_, text, err := Read(dir, o.name)
	if err != nil {
		return mapping, at, at.Errorf("%w; name a YAML file, relative to the project", err)
	}
	root, err := Decode(o.name, text, newestFormat, &mapping)
	// A failed export leaves an empty file.
	if err == nil && len(mapping) == 0 {
		err = at.Errorf("%s is empty; fill it in, or remove this", o.name)
	}
	return mapping, root, err
}

package yamlfile

import (
	"reflect"

	"go.yaml.in/yaml/v3"
)

// OrFile is a mapping that users write in place, or in a file whose name they give instead.
type OrFile[T any] struct {
	name    string
	inPlace T
}

// mappingOrName is implemented by every OrFile.
type mappingOrName interface{ mappingType() reflect.Type }

func (OrFile[T]) mappingType() reflect.Type { return reflect.TypeFor[T]() }

// UnmarshalYAML implements yaml.Unmarshaler.
func (o *OrFile[T]) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind == yaml.ScalarNode {
		return node.Decode(&o.name)
	}
	return node.Decode(&o.inPlace)
}

// Load returns the mapping and its place. at is the place of the OrFile, and a file's name is relative to dir.
func (o OrFile[T]) Load(dir string, newestFormat int, at Place) (mapping T, _ Place, _ error) {
	if o.name == "" {
		return o.inPlace, at, nil
	}
	_, text, err := Read(dir, o.name)
	if err != nil {
		return mapping, at, at.Errorf("%w; name a YAML file, relative to the project", err)
	}
	at, err = Decode(o.name, text, newestFormat, &mapping)
	return mapping, at, err
}

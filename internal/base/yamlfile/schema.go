package yamlfile

import (
	"encoding"
	"encoding/json"
	"reflect"
)

// Schema is the part of JSON Schema that describes what Decode takes. Its zero value takes anything.
type Schema struct {
	Dialect     string            `json:"$schema,omitempty"`
	Title       string            `json:"title,omitempty"`
	Description string            `json:"description,omitempty"`
	Type        []string          `json:"type,omitempty"`
	Properties  map[string]Schema `json:"properties,omitempty"`
	Patterns    map[string]Schema `json:"patternProperties,omitempty"`
	// Others points to false where there may be no other key.
	Others *bool    `json:"additionalProperties,omitempty"`
	Items  *Schema  `json:"items,omitempty"`
	AnyOf  []Schema `json:"anyOf,omitempty"`
}

// SchemaOf describes a file for editors. A field's tag "about" is its description. Values are left to the build to judge.
func SchemaOf[T any](title string) Schema {
	s := schemaOf(reflect.TypeFor[T]())
	s.Dialect = "http://json-schema.org/draft-07/schema#"
	s.Title = title
	return s
}

// JSON returns the schema as a file.
func (s Schema) JSON() []byte {
	data, _ := json.MarshalIndent(s, "", "  ") // A Schema holds nothing that JSON cannot.
	return append(data, '\n')
}

func schemaOf(t reflect.Type) Schema {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	// What is read as text may look like a number or a truth value.
	text := Schema{Type: []string{"string", "number", "boolean", "null"}}
	if either, ok := reflect.TypeAssert[mappingOrName](reflect.New(t)); ok {
		return Schema{AnyOf: []Schema{{Type: []string{"string"}}, schemaOf(either.mappingType())}}
	}
	switch isText := reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]()); {
	case t == reflect.TypeFor[Value]():
		return Schema{}
	case isText && len(fieldsOf(t)) > 0:
		return Schema{AnyOf: []Schema{text, objectOf(t)}}
	case isText || t.Kind() == reflect.String:
		return text
	case t.Kind() == reflect.Struct:
		return objectOf(t)
	case t.Kind() == reflect.Map:
		return Schema{Type: []string{"object", "null"}, Patterns: map[string]Schema{".": schemaOf(t.Elem())}}
	case t.Kind() == reflect.Slice:
		item := schemaOf(t.Elem())
		return Schema{AnyOf: []Schema{{Type: []string{"array"}, Items: &item}, item}}
	case t.Kind() == reflect.Bool:
		return Schema{Type: []string{"boolean"}}
	}
	return Schema{Type: []string{"integer"}}
}

func objectOf(t reflect.Type) Schema {
	s := Schema{
		Type:       []string{"object", "null"},
		Properties: map[string]Schema{},
		Patterns:   map[string]Schema{"^x-": {}},
		Others:     new(false),
	}
	for name, field := range fieldsOf(t) {
		property := schemaOf(field.Type)
		property.Description = field.Tag.Get("about")
		s.Properties[name] = property
	}
	return s
}

package layers

import (
	"cmp"
	"reflect"
	"regexp"
	"strings"

	"github.com/imgctl/imgctl/internal/base/arch"
)

var (
	placeholder        = regexp.MustCompile(`\{[A-Za-z_]+\}`)
	versionPlaceholder = regexp.MustCompile(`\{(version|major|minor|patch)\}`)
)

// placeholders returns what each {name} in the source stands for.
func (s sourceSpec) placeholders(v Version, a arch.Arch) map[string]string {
	parts := append(strings.SplitN(string(v), ".", 3), "0", "0")
	values := map[string]string{
		"{arch}":         cmp.Or(s.ArchNames[a], string(a)),
		"{version}":      string(v),
		"{major}":        parts[0],
		"{minor}":        parts[1],
		"{patch}":        parts[2],
		"{goarch}":       string(a),
		"{uname_arch}":   a.Uname(),
		"{systemd_arch}": a.Systemd(),
	}
	for name, other := range s.versions {
		values["{"+name+"_version}"] = string(other)
	}
	return values
}

// mapText returns a copy of the source in which change was applied to all text that may have placeholders.
func (s sourceSpec) mapText(change func(key, text string) string) sourceSpec {
	if s.literal {
		return s
	}
	for _, key := range keysOf(reflect.ValueOf(&s).Elem()) {
		if key.fill {
			key.rewrite(func(text string) string { return change(key.name, text) })
		}
	}
	return s
}

// expand returns a copy of the source with its placeholders filled in. A text of which nothing would be left stays as
// it is written, so that the source keeps its kind.
func (s sourceSpec) expand(v Version, a arch.Arch) sourceSpec {
	values := s.placeholders(v, a)
	return s.mapText(func(_, text string) string {
		filled := placeholder.ReplaceAllStringFunc(text, func(name string) string { return values[name] })
		return cmp.Or(filled, text)
	})
}

// usesVersion reports whether the source differs between versions of the layer.
func (s sourceSpec) usesVersion() bool {
	uses := s.listsVersions()
	s.mapText(func(_, text string) string {
		uses = uses || versionPlaceholder.MatchString(text)
		return text
	})
	return uses
}

package layers

import (
	"context"
	"encoding/json"

	"github.com/imgctl/imgctl/internal/artifact/lock"
	"github.com/imgctl/imgctl/internal/base/arch"
	"github.com/imgctl/imgctl/internal/base/digest"
	"github.com/imgctl/imgctl/internal/source"
	"github.com/imgctl/imgctl/internal/source/gomod"
)

// Fingerprint changes with the layer's own files: each layer.yaml, and the sources that are on the disk.
func (l Layer) Fingerprint(ctx context.Context, env source.Env, arches []arch.Arch, locked lock.Layer) (digest.SHA256, error) {
	var parts []string
	for _, d := range l.definitions() {
		if d.embedded == nil {
			parts = append(parts, d.sum.String())
		}
	}
	for _, a := range arches {
		for _, s := range l.bind(locked, a) {
			if _, isModule := s.input.(localGoInput); !s.local() && !isModule {
				continue
			}
			part, err := s.fingerprint(ctx, env)
			if err != nil {
				return digest.SHA256{}, err
			}
			parts = append(parts, part)
		}
	}
	return digest.OfStrings(parts...), nil
}

// fingerprint describes a local source by its pin, or by its files if it has no pin.
func (s boundSource) fingerprint(ctx context.Context, env source.Env) (string, error) {
	if module, ok := s.input.(localGoInput); ok {
		sum, err := gomod.LocalDigest(module.dir)
		return sum.String(), err
	}
	pin, err := s.pin(ctx, env)
	if err != nil || s.request() != "" {
		text, _ := json.Marshal(pin) // A pin holds only text.
		return string(text), err
	}
	files, err := s.files(ctx, env, pin)
	if err != nil {
		return "", err
	}
	sum, err := files.Digest()
	return sum.String(), err
}

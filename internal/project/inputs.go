package project

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"sync"

	"github.com/imgctl/imgctl/ignition"
	"github.com/imgctl/imgctl/internal/artifact/lock"
	"github.com/imgctl/imgctl/internal/artifact/owntests"
	"github.com/imgctl/imgctl/internal/base/digest"
	"github.com/imgctl/imgctl/internal/base/yamlfile"
	"github.com/imgctl/imgctl/internal/check"
	"github.com/imgctl/imgctl/internal/check/secrets"
	"github.com/imgctl/imgctl/internal/source"
)

// Exists reports whether a directory has a project file.
func Exists(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, Name))
	return err == nil
}

// Snippet is one of a node's snippets.
type Snippet struct {
	check.Snippet
	// Secrets returns the secrets in the snippet. Only a build needs them.
	Secrets func() []check.Finding
}

// Snippets returns those of the snippets listed at a place that can be read, and an error for the others.
// Each file is read and searched once, however many nodes name it.
func (p *Project) Snippets(names []string, at yamlfile.Place) (all []Snippet, _ error) {
	var errs []error
	for i, name := range names {
		snippet, err := p.snippet(name)
		if err == nil {
			all = append(all, snippet)
		}
		errs = append(errs, at.Index(i).Wrap(err))
	}
	return all, errors.Join(errs...)
}

func (p *Project) loadSnippet(name string) (Snippet, error) {
	addition, err := ignition.Load(p.Dir, name)
	snippet := check.Snippet(addition)
	return Snippet{snippet, sync.OnceValue(func() []check.Finding { return p.Secrets().InSnippet(snippet) })}, err
}

// Secrets returns the scanner for what the project publishes.
func (p *Project) Secrets() secrets.Scanner {
	return secrets.Scanner{SigningKeys: p.Signing.Trusted().Fingerprints()}
}

// Fingerprint changes with each of the project's own files that a build reads.
func (p *Project) Fingerprint(ctx context.Context, env source.Env) (digest.SHA256, error) {
	locked, _, err := lock.Read(p.Dir)
	if err != nil {
		return digest.SHA256{}, err
	}
	parts := p.Signing.Keys.Fingerprints()
	errs := []error{}
	add := func(data []byte, err error) {
		parts = append(parts, digest.Of(data).String())
		errs = append(errs, err)
	}
	add(p.text, nil)
	add(json.Marshal(locked))
	for _, l := range p.Layers {
		sum, err := l.Fingerprint(ctx, env, p.Arch, locked.Layers[l.ID])
		add(sum[:], err)
	}
	var snippets []string
	for _, n := range p.Nodes {
		snippets = append(snippets, n.Butane...)
		add(owntests.Encode(n.Tests), nil)
		add(json.Marshal(n.Site))
		for _, name := range n.StaticPods {
			_, text, err := yamlfile.Read(p.Dir, name)
			add(text, err)
		}
	}
	for _, m := range p.Machines {
		snippets = append(snippets, m.Butane...)
		add(json.Marshal(m))
	}
	for _, name := range sortedSet(snippets) {
		snippet, err := p.snippet(name)
		errs = append(errs, err)
		add(json.Marshal(snippet.Config))
	}
	return digest.OfStrings(parts...), errors.Join(errs...)
}

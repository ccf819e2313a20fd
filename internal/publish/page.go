package publish

import (
	"bytes"
	"context"
	_ "embed"
	"html/template"
	"path"

	"github.com/imgctl/imgctl/internal/artifact/evidence"
	"github.com/imgctl/imgctl/internal/artifact/feed"
	"github.com/imgctl/imgctl/internal/artifact/ledger"
	"github.com/imgctl/imgctl/internal/artifact/release"
	"github.com/imgctl/imgctl/internal/base/progress"
)

const pageName = "index.html"

//go:embed page.html
var pageSource string

// pageData is what page.html shows.
type pageData struct {
	// Newest is the newest stable release, which Results and Snippets belong to. It is nil if there is none.
	Newest  *signedRelease
	Results []evidence.Result
	// Snippets has the text of each layer's snippet, by its path.
	Snippets map[string]string
	// Ledger is shown in whole if it is binding. Otherwise Earlier is shown, as the first release of imgctl does.
	Ledger  ledger.Ledger
	Earlier []ledger.Release
}

func (r reader) pageData(ctx context.Context, s state) (pageData, error) {
	data := pageData{Snippets: map[string]string{}, Ledger: s.Ledger}
	stable := s.In(feed.Stable)
	if len(stable) == 0 {
		return data, nil
	}
	newest, err := r.release(ctx, stable[0])
	if err != nil {
		return pageData{}, err
	}
	data.Newest = &newest
	if !s.Binding {
		data.Earlier = s.Releases[1:]
	}
	for _, l := range newest.Layers {
		text, err := r.checked(ctx, l.Snippet.Path, l.Snippet.SHA256)
		if err != nil {
			return pageData{}, err
		}
		data.Snippets[l.Snippet.Path] = string(text)
	}
	data.Results, err = r.results(ctx, newest, s.list.Evidence[newest.Digest])
	return data, err
}

// page returns index.html, which has the newest stable release in full and a line for each other release.
// quote makes a word of the shell.
func (r reader) page(ctx context.Context, s state, quote func(string) string) ([]byte, error) {
	data, err := r.pageData(ctx, s)
	if err != nil {
		return nil, err
	}
	page, err := template.New("").Funcs(template.FuncMap{
		"quote":      quote,
		"size":       progress.Size,
		"base":       path.Base,
		"dir":        release.PublishedDir,
		"feed":       feed.Dir,
		"preRelease": feed.PreRelease,
		"link":       func(f release.File) string { return f.Published(data.Newest.Digest) },
		"summary":    func(r evidence.Result) string { return r.Summary() },
	}).Parse(pageSource)
	if err != nil {
		return nil, err
	}
	var text bytes.Buffer
	err = page.Execute(&text, data)
	return text.Bytes(), err
}

package publish

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"slices"

	"github.com/imgctl/imgctl/internal/artifact/feed"
	"github.com/imgctl/imgctl/internal/artifact/ledger"
	"github.com/imgctl/imgctl/internal/base/digest"
	"github.com/imgctl/imgctl/internal/base/fault"
	"github.com/imgctl/imgctl/internal/publish/store"
)

const (
	latestName = "latest.json"
	// A site has plainFormat until its ledger is binding. bindingFormat keeps an imgctl that knows no ledger from undoing that.
	plainFormat   = 1
	bindingFormat = 2
)

// latest is the format of the file that lists a site's stable releases, and the evidence of all.
type latest struct {
	Format int `json:"format"`
	// Serial is the ledger's. An imgctl that knows no ledger leaves it out.
	Serial int64 `json:"serial,omitempty"`
	// Releases are newest first.
	Releases []digest.SHA256 `json:"releases"`
	// Evidence has the digests of each release's test runs.
	Evidence map[digest.SHA256][]digest.SHA256 `json:"evidence,omitempty"`
}

// readLatest gives fs.ErrNotExist if nothing has been published.
func readLatest(ctx context.Context, from store.Source) (latest, error) {
	data, err := store.Read(ctx, from, latestName)
	if errors.Is(err, io.ErrUnexpectedEOF) {
		err = damage{latestName, errCutOff}
	}
	if err != nil {
		return latest{}, err
	}
	var list latest
	err = json.Unmarshal(data, &list)
	switch {
	case list.Format > bindingFormat:
		return latest{}, fault.Input.Errorf("%s has format %d, but this imgctl reads format %d; install a newer imgctl",
			latestName, list.Format, bindingFormat)
	case err != nil:
		return latest{}, damage{latestName, err}
	case list.Format < 1:
		return latest{}, damage{latestName, errors.New("it has no format")}
	}
	return list, nil
}

// addRuns lists the runs of a bundle.
func (l *latest) addRuns(b *Bundle) {
	if l.Evidence == nil {
		l.Evidence = map[digest.SHA256][]digest.SHA256{}
	}
	for _, run := range b.runs {
		if listed := l.Evidence[b.Digest]; !slices.Contains(listed, run.digest) {
			l.Evidence[b.Digest] = append(listed, run.digest)
		}
	}
}

// derived returns the list for a ledger with a serial.
func (l latest) derived(from ledger.Ledger, serial int64) latest {
	next := latest{Format: plainFormat, Serial: serial, Releases: from.In(feed.Stable), Evidence: map[digest.SHA256][]digest.SHA256{}}
	if from.Binding {
		next.Format = bindingFormat
	}
	for _, r := range from.Releases {
		if runs := l.Evidence[r.Digest]; len(runs) > 0 && r.Files == ledger.Present {
			next.Evidence[r.Digest] = runs
		}
	}
	return next
}

func (l latest) encode() ([]byte, error) {
	data, err := json.MarshalIndent(l, "", "  ")
	return append(data, '\n'), err
}

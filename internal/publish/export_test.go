package publish

import "github.com/imgctl/imgctl/internal/publish/store"

// SiteOn returns the destination that keeps its files in a store.
func SiteOn(files store.Store) Destination { return site{name: "the test's site", files: files} }

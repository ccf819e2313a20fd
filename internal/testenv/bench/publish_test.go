package bench_test

import (
	"fmt"
	"testing"

	"github.com/imgctl/imgctl/internal/artifact/feed"
	"github.com/imgctl/imgctl/internal/artifact/sign"
	"github.com/imgctl/imgctl/internal/publish"
	"github.com/imgctl/imgctl/internal/publish/publishtest"
	"github.com/imgctl/imgctl/internal/testenv"
)

const publishRounds = 5

// withReleases returns the publishing of a new version to a directory that has some releases, each of a series of its own.
func withReleases(b *testing.B, count int) func() {
	b.Helper()
	const url = "https://nodes.example.com"
	keeper := testenv.NewProject(b)
	keeper.Environ = append(keeper.Environ, "IMGCTL_SIGNING_PASSPHRASE=")
	signing := keeper.Run("keygen", 0).Stdout
	key, err := sign.ParseKey([]byte(keeper.Read("keys/release.private.asc")), nil)
	if err != nil {
		b.Fatal(err)
	}
	site, err := publish.Open(keeper.Env(), keeper.Dir, "public")
	for i := 0; i < count && err == nil; i++ {
		_, err = site.Publish(b.Context(), publishtest.Owner{Key: key, URL: url}.Publisher(b, fmt.Sprintf("1.%d.0", i), feed.Stable))
	}
	if err != nil {
		b.Fatal(err)
	}
	var builds []*testenv.Project
	for i := range publishRounds {
		p := testenv.NewProject(b)
		p.Environ = append(p.Environ, "IMGCTL_SIGNING_PASSPHRASE=", "IMGCTL_SIGNING_KEY="+keeper.Read("keys/release.private.asc"))
		p.Write("keys/release.asc", keeper.Read("keys/release.asc"))
		p.Write("keys/spare.asc", keeper.Read("keys/spare.asc"))
		p.Write("tool/layer.yaml", fmt.Sprintf(`{version: "2.0.%d", sources: [dir: files]}`, i))
		p.Write("tool/files/usr/bin/tool", "#!/bin/sh\n")
		p.Write("imgctl.yaml", signing+"url: "+url+"\nlayers: {tool: {path: tool}}\nnodes: {node: {layers: tool, updates: stage}}")
		imgctl(p, "build --offline")
		builds = append(builds, p)
	}
	// With a channel the ledger also lists each image for nodes, which is the most that a publish does.
	return func() {
		imgctl(builds[0], fmt.Sprint("publish ", site, " --channel canary"))
		builds = builds[1:]
	}
}

func BenchmarkPublish(b *testing.B) {
	times := medians(publishRounds, withReleases(b, 1000), withReleases(b, 10))
	atMost(b, "publish beside 1,000 releases / beside 10, time", times[0]/times[1], 3, seconds(times[0], times[1]))
}

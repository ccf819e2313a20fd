package feed_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/imgctl/imgctl/internal/artifact/feed"
	"github.com/imgctl/imgctl/internal/base/command"
	"github.com/imgctl/imgctl/internal/source/toolbox"
	"github.com/imgctl/imgctl/internal/testenv"
)

func TestCompareOrdersAsSystemdDoes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	parts := strings.Fields("0 1 01 2 10 . . . - -r2 -r10 ~ ^ + _ a b ab Z")
	version := func(start string) string {
		for range 1 + random.IntN(3) {
			start += parts[random.IntN(len(parts))]
		}
		return start
	}
	var pairs [][2]string
	var script strings.Builder
	for range 150 {
		shared := version("1")
		pairs = append(pairs, [2]string{shared, version(shared)}, [2]string{version(shared), version(shared)})
	}
	box := testenv.Tools(t, toolbox.Group{Name: "systemd-analyze", Packages: []string{"systemd"}})
	for _, pair := range pairs {
		fmt.Fprintf(&script, "%s compare-versions '%s' '%s' 2>/dev/null || true\n", box.Path("/usr/bin/systemd-analyze"), pair[0], pair[1])
	}
	out, err := command.Output(command.New(t.Context(), "sh", "-c", script.String()))
	lines := strings.Split(strings.TrimSpace(out), "\n")
	if err != nil || len(lines) != len(pairs) {
		t.Fatalf("systemd-analyze printed %d lines for %d pairs (%v)", len(lines), len(pairs), err)
	}
	for i, pair := range pairs {
		sign := []string{"<", "==", ">"}[feed.Compare(pair[0], pair[1])+1]
		if got := pair[0] + " " + sign + " " + pair[1]; got != lines[i] {
			t.Errorf("got %s, but systemd says %s", got, lines[i])
		}
	}
}

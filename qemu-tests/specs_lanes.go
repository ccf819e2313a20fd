package qemutests

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/imgctl/imgctl/internal/base/parallel"
	"github.com/imgctl/imgctl/internal/base/progress"
	"github.com/imgctl/imgctl/internal/lab/guest"
)

const (
	// mostLanes keeps two nodes busy while most specs wait.
	mostLanes   = 6
	fewestLanes = 2
	// startsForALane is how many processes a node must start in a second for each spec that runs. With fewer, the pods of
	// specs side by side take longer than some specs wait.
	startsForALane = 12
)

// countStarts prints how many processes a guest starts in a second. Starting a pod is mostly that. The best second of
// several counts, since kubelet has work of its own.
const countStarts = `for _ in 1 2 3 4 5 6; do
		count=0 end=$((${EPOCHREALTIME/./} + 1000000))
		while ((${EPOCHREALTIME/./} < end)); do /usr/bin/true; count=$((count + 1)); done
		echo $count
	done | sort -n | tail -n1`

func lanesFor(startsPerSecond int) int {
	return min(max(startsPerSecond/startsForALane, fewestLanes), mostLanes)
}

// lanes returns how many specs the workers can take side by side. They are measured together, as they will work.
func (w *workers) lanes(log *progress.Log) (int, error) {
	rates, err := parallel.Map(w.site.Clock.Context(), w.guests, func(_ context.Context, g *guest.Guest) (int, error) {
		out, err := g.Output(countStarts)
		if err != nil {
			return 0, err
		}
		return strconv.Atoi(strings.TrimSpace(out))
	})
	if err != nil {
		return 0, err
	}
	slowest := slices.Min(rates)
	log.Stepf("each node starts %d processes in a second, which is enough for %d specs side by side", slowest, lanesFor(slowest))
	return lanesFor(slowest), nil
}

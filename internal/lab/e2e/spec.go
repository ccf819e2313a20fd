package e2e

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// Spec is the full name of one of upstream's tests, with single spaces.
type Spec string

func (s Spec) serial() bool {
	return strings.Contains(string(s), "[Serial]") || strings.Contains(string(s), "[Disruptive]")
}

// starves reports whether a spec that is not serial needs an emulated node to itself. The sample API server has one
// second to answer its readiness probe, and its spec fails at the first request that is refused.
func (s Spec) starves() bool { return strings.Contains(string(s), "Sample API Server") }

func (s Spec) slow() bool { return strings.Contains(string(s), "[Slow]") }

var sigLabel = regexp.MustCompile(`\[sig-[a-z-]+\]`)

// SIG is the label of the group that owns the spec.
func (s Spec) SIG() string { return sigLabel.FindString(string(s)) }

// Shard is one of several parts of a suite. The zero value is the whole.
type Shard struct{ Index, Count int }

// UnmarshalText reads I/N, where I counts from 1.
func (s *Shard) UnmarshalText(text []byte) error {
	_, err := fmt.Sscanf(string(text), "%d/%d", &s.Index, &s.Count)
	if err != nil || s.String() != string(text) || s.Index < 1 || s.Index > s.Count {
		return fmt.Errorf("%q is not a shard; write I/N with I from 1 to N, as in 2/4", text)
	}
	return nil
}

func (s Shard) String() string {
	if s.Count == 0 {
		return ""
	}
	return fmt.Sprintf("%d/%d", s.Index, s.Count)
}

// Has reports whether the item at an index, which counts from 0, is in the shard.
func (s Shard) Has(i int) bool { return s.Count == 0 || i%s.Count == s.Index-1 }

// Choice picks some of a suite's specs. The zero value picks all.
type Choice struct {
	Focus, Skip *regexp.Regexp
	Quick       bool
	Shard       Shard
}

// quickShare is the number of a SIG's specs that each spec of a quick run stands for.
const quickShare = 18

// Of returns the chosen specs among some that are sorted. The choice depends on nothing else, so shards on several machines fit together.
func (c Choice) Of(specs []Spec) (chosen []Spec) {
	specs = slices.DeleteFunc(slices.Clone(specs), func(s Spec) bool {
		outOfFocus := c.Focus != nil && !c.Focus.MatchString(string(s))
		skipped := c.Skip != nil && c.Skip.MatchString(string(s))
		return outOfFocus || skipped
	})
	if c.Quick {
		specs = spread(specs)
	}
	for i, s := range specs {
		if c.Shard.Has(i) {
			chosen = append(chosen, s)
		}
	}
	return chosen
}

// waiting matches specs that have no [Slow] label, but watch for minutes that nothing happens.
var waiting = regexp.MustCompile(`Probing container|CronJob|ResourceQuota|in volume|on modification|Service endpoints latency`)

// spread takes evenly from each SIG's specs that run fast and side by side.
func spread(specs []Spec) (chosen []Spec) {
	bySIG := map[string][]Spec{}
	for _, s := range specs {
		if !s.serial() && !s.slow() && !waiting.MatchString(string(s)) {
			bySIG[s.SIG()] = append(bySIG[s.SIG()], s)
		}
	}
	for _, own := range bySIG {
		wanted := (len(own) + quickShare - 1) / quickShare
		for i := range wanted {
			chosen = append(chosen, own[(2*i+1)*len(own)/(2*wanted)])
		}
	}
	return slices.Sorted(slices.Values(chosen))
}

// pattern is a focus that matches these specs alone.
func pattern(specs []Spec) string {
	var names []string
	for _, s := range specs {
		names = append(names, strings.ReplaceAll(regexp.QuoteMeta(string(s)), " ", `\s+`))
	}
	return `^Kubernetes e2e suite\s+(?:` + strings.Join(names, "|") + `)\s*$`
}

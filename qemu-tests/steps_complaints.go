package qemutests

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"al.essio.dev/pkg/shellescape"

	rules "github.com/imgctl/imgctl/internal/check"
	"github.com/imgctl/imgctl/internal/lab/guest"
)

// brokenUnits returns the own units that failed, that start again and again, or that systemd could not load.
// list is what `systemctl list-units --all --plain --no-legend` prints.
func (p ownParts) brokenUnits(list string) (units []string) {
	for line := range strings.Lines(list) {
		columns := strings.Fields(line)
		if len(columns) < 4 || !p.hasUnit(columns[0]) {
			continue
		}
		name, load, active, sub := columns[0], columns[1], columns[2], columns[3]
		if active == "failed" || load == "bad-setting" || load == "error" || strings.HasPrefix(sub, "auto-restart") {
			units = append(units, name)
		}
	}
	return units
}

var (
	// ignoring matches what systemd and its daemons say of a file or a line that they pass over.
	ignoring    = regexp.MustCompile(`(?i)\bignor|\brefus|failed to (parse|load|open|read|resolve unit specifiers)`)
	pathInLine  = regexp.MustCompile(`/(?:etc|usr)/[^\s:'",]+`)
	unitInLine  = regexp.MustCompile(`[\w@.\\-]+\.(?:service|socket|timer|path|mount|automount|swap|target)\b`)
	secondLine  = regexp.MustCompile(`(/\S+):\d+: Duplicate line for path`)
	lostModule  = regexp.MustCompile(`Failed to (?:find|insert) module '([^']+)'`)
	runtimeSays = regexp.MustCompile(`(?i)unknown key in TOML|failed to load plugin.*\.cri\b|failed to load (hosts\.toml|TOML)`)
)

// complaints returns the lines of a journal in which the guest passes over something of the node's own.
func (p ownParts) complaints(journal string) (lines []string) {
	ownRuntimeConfig := slices.ContainsFunc(slices.Collect(maps.Keys(p.files)), func(name string) bool {
		return strings.Contains(name, "/containerd/") && path.Ext(name) == ".toml"
	})
	for line := range strings.Lines(journal) {
		namesFile := slices.ContainsFunc(pathInLine.FindAllString(line, -1), func(name string) bool { return p.files[name] })
		namesUnit := slices.ContainsFunc(unitInLine.FindAllString(line, -1), p.hasUnit)
		module := lostModule.FindStringSubmatch(line)
		duplicate := secondLine.FindStringSubmatch(line)
		switch {
		case duplicate != nil && p.fallbacks[duplicate[1]]:
			continue
		case strings.HasPrefix(line, "containerd"):
			if !ownRuntimeConfig || !runtimeSays.MatchString(line) {
				continue
			}
		case namesFile && ignoring.MatchString(line):
		case namesUnit && (strings.Contains(line, "ordering cycle") || strings.Contains(line, "Found dependency on")):
		case namesUnit && strings.Contains(line, "Refusing"):
		case module != nil && p.modules[rules.ModuleName(module[1])]:
		default:
			continue
		}
		lines = append(lines, strings.TrimSpace(line))
	}
	return slices.Compact(lines)
}

// readers are the programs whose word on a file counts.
const readers = "systemd systemd-networkd systemd-resolved systemd-udevd systemd-modules-load systemd-tmpfiles systemd-sysusers containerd"

// accepted is the check in which the guest judges the node's own parts. It is for each boot, since a unit that fails at
// the first may not run again.
func (p ownParts) accepted() step {
	return step{"no unit, module or file of a layer or a snippet failed or was ignored", func(g *guest.Guest) error {
		return errors.Join(p.noUnitFailed(g), p.nothingIgnored(g))
	}}
}

func (p ownParts) noUnitFailed(g *guest.Guest) error {
	var broken []string
	// A unit that waits for its restart may succeed at the next try.
	err := g.Clock.Within(time.Minute, func() error {
		list, err := g.Output("systemctl list-units --all --plain --no-legend --full")
		if broken = p.brokenUnits(list); len(broken) > 0 {
			return fmt.Errorf("these units failed: %s", strings.Join(broken, ", "))
		}
		return err
	})()
	if len(broken) == 0 {
		return err
	}
	// The journal only adds detail.
	journal, _ := g.Output("journalctl --boot --no-pager --lines=15 --output=cat --unit=" + shellescape.Quote(broken[0]))
	return fmt.Errorf("%w\n%s", err, journal)
}

func (p ownParts) nothingIgnored(g *guest.Guest) error {
	// Each line starts with its program's name.
	const read = `journalctl --boot --no-pager --quiet --no-hostname --output=short-unix --identifier={%s} | cut -d' ' -f2-`
	journal, err := g.Output(fmt.Sprintf(read, strings.ReplaceAll(readers, " ", ",")))
	switch lines := p.complaints(journal); {
	case err != nil:
		return err
	case !strings.Contains(journal, "systemd[1]"):
		return errors.New("the journal has no line of systemd, so it shows nothing")
	case len(lines) > 0:
		return fmt.Errorf("the guest said:\n%s", strings.Join(lines, "\n"))
	}
	return nil
}

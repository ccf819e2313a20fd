package check

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/imgctl/imgctl/internal/hostpath"
	"github.com/imgctl/imgctl/internal/suggest"
	"github.com/imgctl/imgctl/internal/tree"
	"github.com/imgctl/imgctl/internal/unitfile"
)

const maxUnit = 1 << 20

var unitDirs = []string{"/etc/systemd/system", "/usr/local/lib/systemd/system", hostpath.Units}

// unit returns where the file of a unit leads, and what is there.
func (n *node) unit(name string) (string, *tree.Node) {
	for _, candidate := range []string{name, unitfile.Template(name)} {
		for _, dir := range unitDirs {
			if at, node := n.resolve(path.Join(dir, candidate)); node != nil || at == "/dev/null" {
				return at, node
			}
		}
	}
	return "", nil
}

func (n *node) unitNames() (names []string) {
	for _, p := range n.providers {
		for name := range p.tree.Get(hostpath.Units).Children() {
			names = append(names, name)
		}
	}
	return names
}

// units checks that what is to start can, and that what the layer's units need is on the node.
func (s *subject) units() error {
	for _, name := range s.Start {
		switch at, node := s.unit(name); {
		case at == "/dev/null":
			s.report(Error, path.Join(hostpath.Units, name), "`start:` names this unit, but it is masked", "remove it from `start:`")
		case node == nil:
			s.report(Error, path.Join(hostpath.Units, name), "`start:` names this unit, but the node would not have it", suggest.Hint(name, s.unitNames()))
		}
	}
	for name, node := range s.Tree.Below(hostpath.Units) {
		dropIn := strings.HasSuffix(name, ".conf") && strings.HasSuffix(path.Dir(name), ".d")
		if node.Kind != tree.File || !dropIn && path.Dir(name) != hostpath.Units {
			continue
		}
		data, err := tree.Head(node.Content, maxUnit)
		if err != nil {
			return err
		}
		unit, err := unitfile.Parse(data)
		if err != nil {
			s.report(Warning, name, "it was not checked, as it cannot be read as a unit: "+err.Error(), "look at it with systemd-analyze verify")
			continue
		}
		s.unitFiles(name, unit)
		s.unitDependencies(name, unit, dropIn)
		if err := s.unitUser(name, unit); err != nil {
			return err
		}
	}
	return nil
}

// literal reports whether text has no specifier, variable or escape, whose value only the node knows.
func literal(text string) bool { return !strings.ContainsAny(text, `%$\*`) }

func (s *subject) unitFiles(name string, unit unitfile.Unit) {
	conditions := unit.Words("ConditionPathExists", "ConditionFileIsExecutable")
	for _, p := range unit.Programs() {
		if !p.Optional && literal(p.Path) && !slices.Contains(conditions, p.Path) {
			s.runs(name, p.Key+"=", p.Path)
		}
	}
	for _, key := range []string{"EnvironmentFile", "WorkingDirectory"} {
		for _, file := range unit.Values(key) {
			if at, node := s.resolve(file); path.IsAbs(file) && literal(file) && fixed(at) && node == nil {
				s.report(Error, name, key+"= names "+file+", which the node would not have, so the unit cannot start",
					s.lacking("add it to the layer, or put a - before the path"))
			}
		}
	}
}

// runs checks a program that the file name runs.
func (s *subject) runs(name, setting, program string) {
	switch at, node := s.program(program); {
	case node.Executable() || !fixed(at):
	case node == nil:
		s.report(Error, name, setting+" runs "+program+", which the node would not have", s.elsewhere(program, "add the program to a layer, or correct the path"))
	default:
		s.report(Error, name, setting+" runs "+program+", which is not executable", "run chmod +x on it, or give its source `mode: \"0755\"`")
	}
}

func (s *subject) unitDependencies(name string, unit unitfile.Unit, dropIn bool) {
	needed := unit.Words("Requires", "Requisite", "BindsTo")
	switch kind := path.Ext(name); {
	case dropIn:
	case kind == ".service" && len(unit.Programs()) == 0 && unit.Values("SuccessAction") == nil && s.Tree.Get(name+".d") == nil:
		s.report(Error, name, "it has no ExecStart=, so systemd refuses it", "add one under [Service]")
	case kind == ".socket" || kind == ".timer" || kind == ".path":
		activated := strings.TrimSuffix(path.Base(name), kind) + ".service"
		if accept := unit.Words("Accept"); len(accept) > 0 && slices.Contains([]string{"yes", "true", "on", "1"}, accept[0]) {
			activated = strings.Replace(activated, ".service", "@.service", 1)
		}
		needed = append(needed, append(unit.Words("Unit", "Service"), activated)[0])
	}
	for _, other := range needed {
		// Units of other kinds come from devices, from fstab and from nothing at all.
		hasFile := slices.Contains([]string{".service", ".socket", ".target", ".timer", ".path"}, path.Ext(other))
		if _, node := s.unit(other); node == nil && hasFile && literal(other) {
			s.report(Error, name, "it cannot start without "+other+", which the node would not have",
				s.lacking("add that unit to a layer, or use Wants= if it comes from elsewhere"))
		}
	}
}

// osUsers are on every node. A listing does not show what is in /etc/passwd, so another name is only a warning.
var osUsers = regexp.MustCompile(`^(root|core|nobody|daemon|etcd|systemd-.*|[0-9]+)$`)

func (s *subject) unitUser(name string, unit unitfile.Unit) error {
	for _, user := range unit.Words("User") {
		if osUsers.MatchString(user) || !literal(user) || unit.Values("DynamicUser") != nil {
			continue
		}
		made, err := s.makesUser(user)
		if err != nil {
			return err
		}
		if !made {
			s.report(Warning, name, "it runs as the user "+user+", whom no layer creates", "add a file in usr/lib/sysusers.d, or set DynamicUser=yes")
		}
	}
	return nil
}

func (n *node) makesUser(user string) (bool, error) {
	line := regexp.MustCompile(`(?m)^\s*u!?\s+` + regexp.QuoteMeta(user) + `(\s|$)`)
	for _, p := range n.providers {
		for _, node := range p.tree.Get("/usr/lib/sysusers.d").Children() {
			if node.Kind != tree.File {
				continue
			}
			if data, err := tree.Head(node.Content, maxUnit); err != nil || line.Match(data) {
				return err == nil, err
			}
		}
	}
	return false, nil
}

var udevProgram = regexp.MustCompile(`(?m)^[^#\n]*?\b(RUN|PROGRAM|IMPORT\{program\})\s*[+=]?=\s*"([^" ]+)`)

// udevRules checks the programs that the layer's rules run. udev looks for one without a path in its own directory.
func (s *subject) udevRules() error {
	for name, node := range s.Tree.Below("/usr/lib/udev/rules.d") {
		if node.Kind != tree.File {
			continue
		}
		data, err := tree.Head(node.Content, maxUnit)
		if err != nil {
			return err
		}
		for _, match := range udevProgram.FindAllStringSubmatch(string(data), -1) {
			if program := match[2]; literal(program) {
				if !path.IsAbs(program) {
					program = "/usr/lib/udev/" + program
				}
				s.runs(name, match[1], program)
			}
		}
	}
	return nil
}

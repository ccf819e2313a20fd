package deb

import (
	"bytes"
	"cmp"
	"errors"
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/imgctl/imgctl/internal/format/tree"
)

// Script is what the scripts of a package would do at its first installation. They are read, and not run.
type Script struct {
	// Users and Groups are those of the system.
	Users, Groups []string
	// Copies has files of the package, by the paths in /etc that they are copied to.
	Copies map[string]string
	// Links has the targets of the package's alternatives, by their paths.
	Links map[string]string
	// Others has the commands that may change the system in another way.
	Others []string
}

// Script reads the package's preinst and postinst.
func (c Control) Script() (Script, error) {
	r := scriptReader{variables: map[string]string{}}
	r.Copies, r.Links = map[string]string{}, map[string]string{}
	var both []byte
	for _, name := range []string{"preinst", "postinst"} {
		if node := c.files.Get(name); node != nil && node.Kind == tree.File {
			data, err := tree.ReadAll(node.Content)
			if err != nil {
				return Script{}, err
			}
			r.read(name, data)
			both = append(both, data...)
		}
	}
	r.Users = addedUsers(string(both))
	return r.Script, nil
}

// harmless are the commands that only look or clean up, that keep the books of dpkg, or whose work a layer's own wiring does.
var harmless = strings.Fields(`. : [ [[ break cd command continue echo eval exit export false local printf read readonly return set
	shift source test trap true type umask unset which aa-enabled awk basename cat cmp cut date diff dirname egrep expr getent grep
	groups head id ischroot ls md5sum mktemp pidof readlink rm rmdir sleep sort stat tail tr uname wc
	dpkg dpkg-divert dpkg-maintscript-helper dpkg-query dpkg-trigger ucfq ucfr apparmor_parser ldconfig py3compile restorecon
	update-initramfs update-menus deb-systemd-helper deb-systemd-invoke invoke-rc.d service systemctl systemd-sysusers
	systemd-tmpfiles udevadm update-rc.d /lib/runit-helper/runit-helper /usr/lib/runit-helper/runit-helper`)

var (
	// onUpgrade matches a condition that holds only if an older version is installed.
	onUpgrade = regexp.MustCompile(`--compare-versions|-n "?\$\{?2|= "?(abort-)?upgrade"? \]$`)
	shellName = regexp.MustCompile(`^#! ?(/usr)?/bin/(env )?(ba|da)?sh\b`)
)

type scriptReader struct {
	Script
	variables map[string]string
	functions []string
}

func (r *scriptReader) read(name string, data []byte) {
	file, err := syntax.NewParser().Parse(bytes.NewReader(data), name)
	if err != nil || !shellName.Match(data) {
		r.Others = append(r.Others, "all of "+name+", which is no script for a shell")
		return
	}
	syntax.Walk(file, r.visit)
}

func printed(node syntax.Node) string {
	var text strings.Builder
	_ = syntax.NewPrinter(syntax.SingleLine(true)).Print(&text, node) // A builder takes everything.
	return strings.TrimSuffix(strings.TrimSpace(text.String()), ";")
}

// visit goes into every branch, but for those that a first installation surely passes over.
func (r *scriptReader) visit(node syntax.Node) bool {
	switch node := node.(type) {
	case *syntax.FuncDecl:
		r.functions = append(r.functions, node.Name.Value)
	case *syntax.IfClause:
		if len(node.Cond) > 0 && onUpgrade.MatchString(printed(node.Cond[0])) && !strings.Contains(printed(node.Cond[0]), "||") {
			if node.Else != nil {
				syntax.Walk(node.Else, r.visit)
			}
			return false
		}
	case *syntax.CaseItem:
		return slices.ContainsFunc(node.Patterns, func(pattern *syntax.Word) bool {
			return !strings.HasPrefix(pattern.Lit(), "abort-") && !slices.Contains([]string{"upgrade", "triggered"}, pattern.Lit())
		})
	case *syntax.Redirect:
		if target := r.expand(node.Word); (node.Op == syntax.RdrOut || node.Op == syntax.AppOut) && strings.HasPrefix(target, "/etc/") {
			r.other("> " + target)
		}
	case *syntax.Assign:
		if node.Name != nil && node.Value != nil {
			r.variables[node.Name.Value] = r.expand(node.Value)
		}
	case *syntax.CallExpr:
		var words []string
		for _, word := range node.Args {
			words = append(words, r.expand(word))
		}
		if len(words) > 0 && !r.call(words) {
			r.other(strings.Join(words, " "))
		}
	}
	return true
}

// expand fills in the variables that are known, and leaves the others as they are written.
func (r *scriptReader) expand(word *syntax.Word) string {
	return os.Expand(strings.NewReplacer(`"`, "", "'", "").Replace(printed(word)), func(name string) string {
		return cmp.Or(r.variables[name], "$"+name)
	})
}

func (r *scriptReader) other(line string) {
	if !slices.Contains(r.Others, line) {
		r.Others = append(r.Others, line)
	}
}

// call notes a command, and reports whether that accounts for all that it does.
func (r *scriptReader) call(words []string) bool {
	name := path.Base(words[0])
	line := strings.Join(words, " ")
	operands := slices.DeleteFunc(slices.Clone(words[1:]), func(word string) bool { return strings.HasPrefix(word, "-") })
	last := words[len(words)-1]
	switch name {
	case "adduser", "useradd":
		return len(addedUsers(line)) > 0 || systemFlag.MatchString(line)
	case "addgroup", "groupadd":
		if userName.MatchString(last) {
			r.Groups = append(r.Groups, last)
		}
		return userName.MatchString(last)
	case "ucf", "cp":
		isCopy := len(operands) == 2 && strings.HasPrefix(operands[0], "/usr/") && strings.HasPrefix(last, "/etc/")
		if isCopy && !strings.Contains(line, "$") {
			r.Copies[path.Clean(last)] = path.Clean(operands[0])
			return true
		}
	case "update-alternatives":
		if at := slices.Index(words, "--install"); at >= 0 && len(words) > at+3 && !strings.Contains(line, "$") {
			r.Links[path.Clean(words[at+1])] = words[at+3]
			return true
		}
		return !slices.Contains(words, "--install")
	case "dpkg-statoverride":
		return !slices.Contains(words, "--add")
	case "sed":
		return !slices.ContainsFunc(words, func(word string) bool { return strings.HasPrefix(word, "-i") })
	case "mkdir", "install":
		return strings.Contains(line, "APP_PROFILE") || strings.Contains(line, "apparmor")
	}
	return slices.Contains(harmless, name) || slices.Contains(harmless, words[0]) ||
		slices.Contains(r.functions, name) || strings.HasPrefix(name, "db_")
}

// Apply adds the script's copies and links to a package's files. It returns their paths, and the script's other commands.
func (s Script) Apply(files *tree.Tree) (added, others []string, _ error) {
	others = slices.Clone(s.Others)
	var errs []error
	add := func(name string, node *tree.Node) {
		if files.Get(name) == nil {
			added = append(added, name)
			errs = append(errs, files.Put(name, node))
		}
	}
	for _, to := range slices.Sorted(maps.Keys(s.Copies)) {
		if _, from := files.Resolve(s.Copies[to]); from != nil && from.Kind == tree.File {
			add(to, tree.NewFile(from.Perm, from.Content))
		} else {
			others = append(others, "cp "+s.Copies[to]+" "+to)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.Links)) {
		if err := files.Add(name, tree.NewSymlink(s.Links[name])); err != nil {
			others = append(others, "ln -s "+s.Links[name]+" "+name)
		}
	}
	return added, others, errors.Join(errs...)
}

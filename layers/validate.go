package layers

import (
	"errors"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/imgctl/imgctl/internal/base/suggest"
	"github.com/imgctl/imgctl/internal/base/yamlfile"
	"github.com/imgctl/imgctl/internal/format/tree"
	"github.com/imgctl/imgctl/internal/format/unitfile"
)

func (d *Definition) validateSources() error {
	var errs []error
	validate := func(sources []sourceSpec, at yamlfile.Place) {
		for i := range sources {
			sources[i].at = at.Index(i)
			sources[i].versions = d.spec.Versions
			errs = append(errs, sources[i].validate())
		}
	}
	for name := range sorted(d.spec.Versions) {
		if !programName.MatchString(name) {
			errs = append(errs, d.at.Key("versions").Key(name).Errorf("the name goes into {NAME_version}; use only letters and _"))
		}
	}
	validate(d.spec.Sources, d.at.Key("sources"))
	for _, origin := range d.Origins() {
		validate(d.spec.Origins[origin], d.at.Key("origins").Key(origin))
	}
	return errors.Join(append(errs, d.checkOrigins(d.spec.From, d.at.Key("from")))...)
}

func (d *Definition) checkOrigins(names []string, at yamlfile.Place) error {
	for i, name := range names {
		if _, known := d.spec.Origins[name]; !known {
			return at.Index(i).Errorf("the layer has no origin %q; %s", name, suggest.Hint(name, d.Origins()))
		}
	}
	return nil
}

var (
	programName = regexp.MustCompile(`^[A-Za-z_]+$`)
	moduleName  = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_-]*$`)
	sysctlKey   = regexp.MustCompile(`^[a-z][A-Za-z0-9_./*-]*$`)
	// stateDirs are where a node can write, and keeps what it wrote or starts afresh.
	stateDirs = []string{"/var", "/etc", "/opt", "/run", "/srv"}
)

func (d *Definition) validateWiring() error {
	var errs []error
	require := func(ok bool, at yamlfile.Place, format string, args ...any) {
		if !ok {
			errs = append(errs, at.Errorf(format, args...))
		}
	}
	for name, target := range sorted(d.spec.Links) {
		at := d.at.Key("links").Key(name)
		require(below(merged(tree.Clean(name)), "/usr"), at, "a layer holds /usr only; put the link there")
		require(target != "", at, "give the link's target")
	}
	for name, target := range sorted(d.spec.Writable) {
		at := d.at.Key("writable").Key(name)
		require(below(merged(tree.Clean(name)), "/usr"), at, "only a path below /usr needs to be made writable; remove it")
		isState := slices.ContainsFunc(stateDirs, func(dir string) bool { return below(path.Clean(target), dir) })
		require(path.IsAbs(target) && isState, at, "%q is not a writable place; use a directory below /var, such as /var/lib/NAME", target)
	}
	for i, name := range d.spec.Start {
		at := d.at.Key("start").Index(i)
		require(unitfile.Startable(name), at, "%q is not a unit that can be started; give its full name, as in tool.service", name)
	}
	for i, name := range d.spec.Modules {
		at := d.at.Key("modules").Index(i)
		require(moduleName.MatchString(name), at, "%q is not a module's name; give it without path, suffix or options", name)
	}
	for key, value := range sorted(d.spec.Sysctl) {
		at := d.at.Key("sysctl").Key(key)
		require(sysctlKey.MatchString(key), at, "this is not a sysctl key; write it as in net.ipv4.ip_forward")
		oneLine := !strings.ContainsAny(value, "\r\n\x00") && !strings.HasSuffix(value, `\`)
		require(value != "" && oneLine, at, "give the value, on one line")
	}
	return errors.Join(errs...)
}

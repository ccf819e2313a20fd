package deb

import (
	"os"
	"regexp"
	"slices"
	"strings"
)

var (
	addUser    = regexp.MustCompile(`(?m)^[^#\n]*\b(?:adduser|useradd)([ \t][^\n|&;>]*)`)
	systemFlag = regexp.MustCompile(`\s(--system|-[mMNU]*r[mMNU]*)(\s|$)`)
	// assignment also matches the giving of a default, as in ${NAME:=value} and NAME=${OTHER:-value}.
	assignment = regexp.MustCompile(`\b([A-Za-z_]\w*):?=["']?(?:\$\{\w+:?-)?([A-Za-z_][\w-]*)`)
	// optionWithValue matches the options whose values could be taken for the name.
	optionWithValue = regexp.MustCompile(`\s(--(home|home-dir|ingroup|groups|shell|uid|gid|gecos|comment)|-[cdgGKsu])` +
		`[\s=]+("[^"]*"|'[^']*'|\S+)`)
	userName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_-]{0,30}$`)
)

func addedUsers(script string) (users []string) {
	variables := map[string]string{}
	for _, match := range assignment.FindAllStringSubmatch(script, -1) {
		variables[match[1]] = match[2]
	}
	for _, match := range addUser.FindAllStringSubmatch(strings.ReplaceAll(script, "\\\n", " "), -1) {
		if !systemFlag.MatchString(match[1]) {
			continue
		}
		for word := range strings.FieldsSeq(optionWithValue.ReplaceAllString(match[1], " ")) {
			name := os.Expand(strings.Trim(word, `"'`), func(v string) string { return variables[v] })
			if userName.MatchString(name) {
				users = append(users, name)
				break
			}
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(users)))
}

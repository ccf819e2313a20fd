package component

import (
	"regexp"
	"slices"
	"strings"

	"github.com/github/go-spdx/v2/spdxexp"
)

// ValidLicense reports whether text is an SPDX licence expression.
func ValidLicense(text string) bool {
	valid, _ := spdxexp.ValidateLicenses([]string{text})
	return valid
}

var (
	alternatives = regexp.MustCompile(`(?i)\s+or\s+|\s*\|\s*`)
	conjunction  = regexp.MustCompile(`(?i),?\s+and\s+`)
	gnuLicense   = regexp.MustCompile(`(?i)^(A?GPL|LGPL|GFDL)[- ]?v?([0-9])(\.[0-9])?(\+)?$`)
	notInName    = regexp.MustCompile(`[^A-Za-z0-9.]+`)
	remark       = regexp.MustCompile(`\s*\(.*`)
)

// DebianLicense makes an SPDX expression of a package's copyright file. It joins the licences of all of the source's
// files, except Debian's packaging. A name that SPDX does not list becomes a LicenseRef. So does a whole file that is in
// free form, since what such a file mentions need not be the package's licence.
func DebianLicense(copyright string) string {
	var names []string
	for paragraph := range strings.SplitSeq(copyright, "\n\n") {
		paragraph = "\n" + paragraph
		_, files, hasFiles := strings.Cut(paragraph, "\nFiles:")
		_, license, _ := strings.Cut(paragraph, "\nLicense:")
		license, _, _ = strings.Cut(license, "\n")
		if license = strings.TrimSpace(license); hasFiles && license != "" && !strings.HasPrefix(strings.TrimSpace(files), "debian/") {
			names = append(names, license)
		}
	}
	if len(names) == 0 {
		return "LicenseRef-debian-free-form"
	}
	var terms []string
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		name = strings.ReplaceAll(remark.ReplaceAllString(name, ""), " or later", "+")
		for _, part := range conjunction.Split(name, -1) {
			terms = append(terms, choice(alternatives.Split(part, -1)))
		}
	}
	return strings.Join(slices.Compact(slices.Sorted(slices.Values(terms))), " AND ")
}

func choice(names []string) string {
	for i, name := range names {
		names[i] = spdxName(strings.Trim(name, " ,"))
	}
	if len(names) == 1 {
		return names[0]
	}
	return "(" + strings.Join(names, " OR ") + ")"
}

func spdxName(debian string) string {
	plain := strings.Trim(notInName.ReplaceAllString(strings.ReplaceAll(debian, "+", "-or-later"), "-"), "-")
	candidates := []string{plain, plain + ".0"}
	if match := gnuLicense.FindStringSubmatch(debian); match != nil {
		suffix := map[string]string{"": "-only", "+": "-or-later"}[match[4]]
		candidates = []string{match[1] + "-" + match[2] + match[3] + suffix, match[1] + "-" + match[2] + ".0" + suffix}
	} else if strings.EqualFold(debian, "Expat") {
		return "MIT"
	}
	for _, candidate := range candidates {
		if known, name := spdxexp.ActiveLicense(candidate); known {
			return name
		}
	}
	return "LicenseRef-debian-" + plain
}

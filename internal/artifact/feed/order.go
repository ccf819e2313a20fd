package feed

import (
	"cmp"
	"strings"
)

const (
	digits  = "0123456789"
	letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
)

// Compare orders two versions as systemd does, which is how a node tells which is newer.
func Compare(a, b string) int {
	for {
		a, b = skipUnknown(a), skipUnknown(b)
		if order := takeMark(&a, &b, "~"); order != 0 {
			return order
		}
		if a == "" || b == "" {
			return strings.Compare(a, b)
		}
		for _, mark := range []string{"-", "^", "."} {
			if order := takeMark(&a, &b, mark); order != 0 {
				return order
			}
		}
		if order := takeWord(&a, &b); order != 0 {
			return order
		}
	}
}

func skipUnknown(version string) string {
	return strings.TrimLeftFunc(version, func(r rune) bool { return !strings.ContainsRune(digits+letters+"~-^.", r) })
}

// takeMark removes a mark that both versions start with. If only one does, that one is older.
func takeMark(a, b *string, mark string) int {
	var inA, inB bool
	*a, inA = strings.CutPrefix(*a, mark)
	*b, inB = strings.CutPrefix(*b, mark)
	switch {
	case inA == inB:
		return 0
	case inA:
		return -1
	}
	return 1
}

// takeWord removes and compares the numbers or else the letters that the versions start with. A number is newer than none.
func takeWord(a, b *string) int {
	x, y := takeAll(a, digits), takeAll(b, digits)
	if x == "" && y == "" {
		return strings.Compare(takeAll(a, letters), takeAll(b, letters))
	}
	if x == "" || y == "" {
		return strings.Compare(x, y)
	}
	x, y = strings.TrimLeft(x, "0"), strings.TrimLeft(y, "0")
	return cmp.Or(cmp.Compare(len(x), len(y)), strings.Compare(x, y))
}

// takeAll removes and returns the characters of a set that a version starts with.
func takeAll(version *string, set string) string {
	end := 0
	for end < len(*version) && strings.IndexByte(set, (*version)[end]) >= 0 {
		end++
	}
	taken := (*version)[:end]
	*version = (*version)[end:]
	return taken
}

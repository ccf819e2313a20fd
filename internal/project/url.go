package project

import (
	"errors"
	"net/url"
	"strings"
)

// baseURL is an address to which a path can be added after a slash.
type baseURL string

func (b *baseURL) UnmarshalText(text []byte) error {
	u, err := url.Parse(strings.TrimRight(strings.TrimSpace(string(text)), "/"))
	switch {
	case err != nil || u.Hostname() == "" || u.Scheme != "https" && u.Scheme != "http":
		return errors.New("nodes fetch layers over HTTP; write a full address, as in https://example.com/nodes")
	case u.User != nil:
		return errors.New("the address goes into every config, so it must not hold a user or a password; remove them")
	case u.RawQuery != "" || u.ForceQuery || u.Fragment != "":
		return errors.New("file names are added to the address, so it must end with its path; remove the part from ? or #")
	}
	u.Host = strings.ToLower(u.Host)
	*b = baseURL(u.String())
	return nil
}

package check

import (
	"bufio"
	"bytes"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/imgctl/imgctl/internal/hostpath"
	"github.com/imgctl/imgctl/internal/tree"
)

// realSbin has the rules for an OS whose /usr/sbin is a directory, so that our /usr/bin is not seen through it.
func (s *subject) realSbin() error {
	commands := s.Commands()
	if !s.os.Base.Get("/usr/sbin").IsDir() || len(commands) == 0 {
		return nil
	}
	const remedy = "use the OS's own tool and leave ours out, or use a channel on which /usr/sbin is a link (all but LTS)"
	var onlyOurs []string
	for _, command := range commands {
		at, node := s.resolve("/usr/sbin/" + command)
		switch _, p := s.top(at); {
		case node == nil:
			onlyOurs = append(onlyOurs, command)
		case p.layer == nil:
			s.report(Error, "/usr/bin/"+command, s.os.Name+" has its own in /usr/sbin, which callers find first and no layer can replace", remedy)
		}
		if node == nil && strings.HasPrefix(command, "mount.") {
			s.report(Warning, "/usr/bin/"+command, "on "+s.os.Name+", mount may look for its helpers in /usr/sbin only", "call it by its own name, or use another channel")
		}
	}
	for name, node := range s.Tree.All() {
		if len(onlyOurs) == 0 || node.Kind != tree.File || !node.Executable() && !isLibrary(name) && !tree.Within(name, hostpath.Units) {
			continue
		}
		called, err := calledThroughSbin(node.Content)
		if err != nil {
			return err
		}
		for _, command := range called {
			if slices.Contains(onlyOurs, command) {
				s.report(Error, name, "it calls "+command+" through /usr/sbin, where on "+s.os.Name+" no layer can put it",
					"use a channel on which /usr/sbin is a link (all but LTS)")
			}
		}
	}
	return nil
}

var leadingName = regexp.MustCompile(`^[A-Za-z0-9._+-]+`)

// calledThroughSbin returns the names that follow "/sbin/" in a file.
func calledThroughSbin(content tree.Content) (names []string, err error) {
	r, err := content.Open()
	if err != nil {
		return nil, err
	}
	defer r.Close()
	const chunk, overlap = 256 << 10, 2 * tree.MaxName
	buffered := bufio.NewReaderSize(r, chunk+overlap)
	for {
		window, err := buffered.Peek(chunk + overlap)
		if err != nil && err != io.EOF {
			return nil, err
		}
		for at := 0; ; {
			i := bytes.Index(window[at:], []byte("/sbin/"))
			if i < 0 || at+i >= chunk {
				break
			}
			at += i + len("/sbin/")
			names = append(names, string(leadingName.Find(window[at:min(len(window), at+tree.MaxName)])))
		}
		if discarded, _ := buffered.Discard(chunk); discarded < chunk {
			return names, nil
		}
	}
}

package ledger

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/imgctl/imgctl/internal/artifact/sign"
)

const (
	// Name is the file's path, below a project's address.
	Name = "ledger.txt"
	// format is the one that this program writes, and the newest that it reads. Nodes pass over lines that they do not know,
	// and their updater is never replaced, so a later format may only add kinds of lines.
	format = 1

	header = "imgctl-ledger %d %d\n"
	record = "record "
)

// File is a ledger as it is stored. The first line is the signature of all others, in base64, so one write replaces both.
// Then come the format with the serial, the lines for nodes, and the whole Ledger as one line of JSON.
type File struct {
	// Serial rises with each change. A node refuses a lower one than it has seen.
	Serial int64
	// Text is what Signature is of.
	Text, Signature []byte
}

// ErrNewer is wrapped by the error for a ledger of a newer format.
var ErrNewer = errors.New("install a newer imgctl")

// Parse reads a stored ledger. It does not check the signature.
func Parse(data []byte) (f File, l Ledger, err error) {
	first, text, _ := bytes.Cut(data, []byte("\n"))
	f.Text = text
	var found int
	_, headerErr := fmt.Fscanf(bytes.NewReader(text), header, &found, &f.Serial)
	if found > format {
		return File{}, Ledger{}, fmt.Errorf("%s has format %d, but this imgctl reads format %d; %w", Name, found, format, ErrNewer)
	}
	f.Signature, err = base64.StdEncoding.AppendDecode(nil, first)
	if err != nil || headerErr != nil {
		return File{}, Ledger{}, errors.New("it does not start with a signature and a format")
	}
	_, whole, _ := bytes.Cut(text, []byte("\n"+record))
	return f, l, json.Unmarshal(whole, &l)
}

// Encode returns the bytes to store.
func (f File) Encode() []byte {
	return append(append(base64.StdEncoding.AppendEncode(nil, f.Signature), '\n'), f.Text...)
}

// Next returns the file that follows f, with a ledger in it. That is f itself if it has this ledger, and resign is not set.
// The serial is at least the time, so that nodes also hear a site that was started afresh or restored from a backup.
func (f File) Next(l Ledger, key sign.Key, resign bool) (File, error) {
	body, err := l.body()
	if _, old, _ := bytes.Cut(f.Text, []byte("\n")); err != nil || !resign && bytes.Equal(old, body) {
		return f, err
	}
	next := File{Serial: max(f.Serial+1, time.Now().Unix())}
	next.Text = append(fmt.Appendf(nil, header, format, next.Serial), body...)
	next.Signature, err = key.Sign(next.Text)
	return next, err
}

func (l Ledger) body() (text []byte, err error) {
	if l.Binding {
		text = l.linesForNodes()
	}
	whole, err := json.Marshal(l)
	return fmt.Appendf(text, "%s%s\n", record, whole), err
}

// linesForNodes needs no parser but the shell's. Each layer's offers are newest first.
func (l Ledger) linesForNodes() (text []byte) {
	for _, o := range l.sortedOffers() {
		var channels []string
		for _, c := range o.Channels {
			channels = append(channels, string(c))
		}
		text = fmt.Appendf(text, "offer %s %s %s %s %s\n", o.Name, o.Arch.Systemd(), o.Version, o.SHA256, strings.Join(channels, " "))
	}
	for _, path := range l.Recalled() {
		image := l.Images[path]
		text = fmt.Appendf(text, "withdrawn %s %s %s\n", image.Name, image.Arch.Systemd(), image.Version)
	}
	return text
}

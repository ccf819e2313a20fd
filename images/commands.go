package images

import (
	"bytes"
	"embed"
	"fmt"
	"regexp"
	"strings"
	"text/template"

	"github.com/imgctl/imgctl/internal/base/arch"
	"github.com/imgctl/imgctl/internal/base/digest"
)

//go:embed commands
var commandFiles embed.FS

var (
	commands  = template.Must(template.ParseFS(commandFiles, "commands/*"))
	notInName = regexp.MustCompile(`[^a-z0-9]+`)
)

// Commands returns a script that registers a node's disk with the platform and starts a machine from it, or nil
// if it is neither a cloud nor a hypervisor. The script belongs beside the disk.
func (p Platform) Commands(node string, a arch.Arch, file string, sum digest.SHA256) ([]byte, error) {
	script := commands.Lookup(string(p) + ".sh")
	if script == nil {
		return nil, nil
	}
	var text bytes.Buffer
	err := script.Execute(&text, scriptValues{
		Platform:   p,
		Arch:       a,
		ARM:        a == arch.ARM64,
		Hypervisor: platforms[p].hypervisor,
		Node:       node,
		File:       file,
		Name:       fmt.Sprintf("imgctl-%.40s-%.12s", notInName.ReplaceAllString(strings.ToLower(node), "-"), sum),
	})
	return text.Bytes(), err
}

// scriptValues are what a cloud's script is filled with.
type scriptValues struct {
	Platform   Platform
	Arch       arch.Arch
	ARM        bool
	Hypervisor bool
	// Node and File have no character that a shell treats specially.
	Node, File string
	// Name is the disk image's in the cloud, in a form that every cloud accepts.
	Name string
}

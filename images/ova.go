package images

import (
	"archive/tar"
	"bytes"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"text/template"

	"github.com/mholt/archives"

	"github.com/imgctl/imgctl/internal/base/digest"
	"github.com/imgctl/imgctl/internal/source"
	"github.com/imgctl/imgctl/internal/source/toolbox"
)

// The members of an OVA, in the order that importers expect.
const (
	ovaDescriptor = "node.ovf"
	ovaManifest   = "node.mf"
	ovaDisk       = "node.vmdk"
)

//go:embed node.ovf
var descriptorText string

// descriptorValues are what node.ovf is filled with.
type descriptorValues struct {
	// Name has no character that XML treats specially.
	Name, File     string
	Size, Capacity int64
}

// writeOVA stores the raw disk in dir as the appliance name there.
func writeOVA(ctx context.Context, env source.Env, dir, name string) error {
	plain, err := os.Stat(filepath.Join(dir, rawName))
	if err != nil {
		return err
	}
	if err := streamVMDK.write(ctx, env, dir, ovaDisk); err != nil {
		return err
	}
	sum, size, err := digest.OfFile(filepath.Join(dir, ovaDisk))
	if err != nil {
		return err
	}
	var descriptor bytes.Buffer
	values := descriptorValues{Name: strings.TrimSuffix(name, filepath.Ext(name)), File: ovaDisk, Size: size, Capacity: plain.Size()}
	if err := template.Must(template.New("").Parse(descriptorText)).Execute(&descriptor, values); err != nil {
		return err
	}
	manifest := fmt.Sprintf("SHA256(%s)= %s\nSHA256(%s)= %s\n", ovaDescriptor, digest.Of(descriptor.Bytes()), ovaDisk, sum)
	disk, err := os.Open(filepath.Join(dir, ovaDisk))
	if err != nil {
		return err
	}
	defer disk.Close()
	out, err := os.Create(filepath.Join(dir, name))
	if err != nil {
		return err
	}
	archive := tar.NewWriter(out)
	add := func(name string, size int64, content io.Reader) error {
		if err := archive.WriteHeader(&tar.Header{Name: name, Size: size, Mode: 0o644, Format: tar.FormatUSTAR}); err != nil {
			return err
		}
		_, err := io.Copy(archive, content)
		return err
	}
	return errors.Join(
		add(ovaDescriptor, int64(descriptor.Len()), &descriptor),
		add(ovaManifest, int64(len(manifest)), strings.NewReader(manifest)),
		add(ovaDisk, size, disk),
		archive.Close(),
		out.Close(),
	)
}

// readOVA converts the disk of one of our appliances into the raw disk to.
func readOVA(ctx context.Context, box toolbox.Box, from, to string) error {
	members := &archives.ArchiveFS{Path: from, Format: archives.Tar{}, Context: ctx}
	disk, err := members.Open(ovaDisk)
	if err != nil {
		return err
	}
	defer func() { _ = disk.Close() }() // It was only read.
	extracted, err := os.Create(to + streamVMDK.suffix)
	if err != nil {
		return err
	}
	_, err = io.Copy(extracted, disk)
	if err := errors.Join(err, extracted.Close()); err != nil {
		return err
	}
	return errors.Join(streamVMDK.read(ctx, box, extracted.Name(), to), os.Remove(extracted.Name()))
}

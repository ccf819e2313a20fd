package vm

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/imgctl/imgctl/internal/lab/testnet"
)

// A Bus decides what the guest's kernel calls a disk.
type Bus int

// The buses.
const (
	Virtio Bus = iota
	SCSI
	NVMe
)

// A Disk is empty at first and lasts as long as its guest, unless it is a File.
type Disk struct {
	Bus       Bus
	Mebibytes int64
	// Serial is part of the disk's name in /dev/disk/by-id.
	Serial string
	// File, if set, is a raw disk that the guest writes to.
	File string
}

// devices are QEMU's arguments for a guest's own hardware, and the files that QEMU inherits for it.
type devices struct {
	args  []string
	files []*os.File
}

// inherit returns the number that a file will have in QEMU.
func (d *devices) inherit(f *os.File) int {
	const standardStreams = 3
	d.files = append(d.files, f)
	return standardStreams + len(d.files) - 1
}

func (d *devices) addCards(ports []testnet.Port) {
	for i, port := range ports {
		d.args = append(d.args,
			"-netdev", fmt.Sprintf("dgram,id=net%d,local.type=fd,local.str=%d", i, d.inherit(port.Socket)),
			"-device", fmt.Sprintf("virtio-net-pci,netdev=net%d,romfile=,mac=%s,host_mtu=%d", i, port.MAC, testnet.MTU))
	}
}

// addDisks makes the disks as sparse files in scratch.
func (d *devices) addDisks(disks []Disk, scratch string) error {
	var errs []error
	hasSCSI := false
	for i, disk := range disks {
		file := disk.File
		if file == "" {
			file = filepath.Join(scratch, fmt.Sprint("data", i))
			errs = append(errs, os.WriteFile(file, nil, 0o600), os.Truncate(file, disk.Mebibytes<<20))
		}
		if disk.Bus == SCSI && !hasSCSI {
			d.args = append(d.args, "-device", "virtio-scsi-pci")
			hasSCSI = true
		}
		device := map[Bus]string{Virtio: "virtio-blk-pci", SCSI: "scsi-hd", NVMe: "nvme"}[disk.Bus]
		d.args = append(d.args,
			"-drive", fmt.Sprintf("if=none,id=data%d,format=raw,cache=unsafe,discard=unmap,file=%s", i, option(file)),
			"-device", fmt.Sprintf("%s,drive=data%d,serial=%s", device, i, option(disk.Serial)))
	}
	return errors.Join(errs...)
}

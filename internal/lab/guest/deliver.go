package guest

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"github.com/diskfs/go-diskfs/backend/file"
	"github.com/diskfs/go-diskfs/filesystem/iso9660"

	"github.com/imgctl/imgctl/internal/artifact/netboot"
	"github.com/imgctl/imgctl/internal/lab/testnet"
	"github.com/imgctl/imgctl/internal/lab/vm"
)

// deliver has user-data reach a guest in the way of its platform.
func (s *Site) deliver(userData []byte, spec Spec, machine *vm.Guest) (err error) {
	switch {
	// iPXE looks for the pinned name, and falls back to the plain one. Each kind of machine tries one of the two.
	case spec.bare() && spec.Machine.Baked:
		s.boot.Handle("/user-data/"+netboot.UserDataName(spec.Machine), text(string(userData)))
	case spec.bare():
		s.boot.Handle("/user-data/"+netboot.PinnedUserDataName(spec.Machine), text(string(userData)))
	case spec.ConfigDrive:
		// The guest starts as one of QEMU, and restarts with the other platform's name. That platform asks no server.
		first := serialConsole(spec.Node.Arch)
		first.KernelArguments.ShouldExist = append(first.KernelArguments.ShouldExist, "flatcar.oem.id=proxmoxve")
		drive, driveErr := s.configDrive(userData)
		machine.Disks = append(machine.Disks, drive)
		machine.Ignition, err = json.Marshal(first)
		return errors.Join(driveErr, err)
	default:
		machine.Ignition = userData
	}
	return nil
}

func text(body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, body) }
}

// ServeNetboot sends guests that try PXE to a copy of a destination, by way of a script such as a site would write.
func (s *Site) ServeNetboot(destination http.Handler) error {
	s.boot.Handle("/copy/", http.StripPrefix("/copy", destination))
	s.boot.Handle(strings.TrimPrefix(testnet.BootScript, testnet.BootServer), text(strings.Join([]string{
		"#!ipxe",
		"set imgctl-user-data " + testnet.BootServer + "/user-data",
		"set imgctl-arguments " + vm.SerialConsole(s.lab.Target.Arch) + " mitigations=off init_on_alloc=0",
		"chain copy/" + netboot.IndexName + "\n",
	}, "\n")))
	return s.Network.Serve(s.machines, testnet.BootServer, s.boot)
}

// configDrive returns a disk as Proxmox makes it of `--cicustom user=FILE`.
func (s *Site) configDrive(userData []byte) (vm.Disk, error) {
	dir, err := s.scope.Scratch()
	if err != nil {
		return vm.Disk{}, err
	}
	drive := vm.Disk{Serial: "cidata", File: filepath.Join(dir, "cidata.iso")}
	contents := filepath.Join(dir, "contents")
	if err := errors.Join(os.Mkdir(contents, 0o700), os.WriteFile(filepath.Join(contents, "user-data"), userData, 0o600)); err != nil {
		return vm.Disk{}, err
	}
	out, err := os.Create(drive.File)
	if err != nil {
		return vm.Disk{}, err
	}
	defer out.Close()
	const blockSize = 2048
	iso, err := iso9660.Create(file.New(out, false), 0, 0, blockSize, contents)
	if err != nil {
		return vm.Disk{}, err
	}
	return drive, iso.Finalize(iso9660.FinalizeOptions{RockRidge: true, VolumeIdentifier: "cidata"})
}

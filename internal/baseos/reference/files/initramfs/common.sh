# shellcheck shell=busybox
# What /init and /finish share.
set -eu -o pipefail
export PATH=/usr/bin:/rescue
export IGNITION_SYSTEM_CONFIG_DIR=/run/ignition-system
# shellcheck disable=SC2034
defaults=/usr/share/flatcar/etc

first_boot() { grep -q 'flatcar\.first_boot=' /proc/cmdline; }
merges_early() { [ -e /usr/lib/confexts/00-flatcar-default.raw ]; }
diskless() { [ -e /usr.squashfs ]; }

# argument NAME prints the last value that the kernel's command line has for it.
argument() { tr ' ' '\n' </proc/cmdline | sed -n "s/^$1=//p" | tail -n 1; }

# partition LABEL prints the device, once the kernel has found it.
partition() {
	for _ in $(seq 300); do
		if found=$(grep -lx "PARTNAME=$1" /sys/class/block/*/uevent 2>/dev/null); then
			found=${found%/uevent}
			echo "/dev/${found##*/}"
			return
		fi
		sleep 0.1
	done
	echo "there is no partition $1" >&2
	return 1
}

# mount_usr DIR
mount_usr() {
	if diskless; then image=/usr.squashfs; else image=$(partition USR-A); fi
	mount -t squashfs -o ro "$image" "$1"
}

# platform prints one whose user-data is on the machine itself. With any other, Ignition would call a cloud's metadata address.
platform() { if [ "$(argument flatcar.oem.id)" = proxmoxve ]; then echo proxmoxve; else echo qemu; fi; }

# ignition STAGE
ignition() {
	/usr/lib/ignition/bin/ignition --platform="$(platform)" --root=/sysroot --stage="$1" --log-to-stdout 2>&1 | tee -a /run/ignition.log || {
		ignition_failed=yes
		return 1
	}
}

# emergency ends a failed boot as Flatcar does. It speaks on /dev/console only, and its prompt does not end a line.
emergency() {
	set +e
	exec </dev/console >/dev/console 2>&1
	if [ -n "${ignition_failed-}" ]; then
		dmesg -n 1
		echo "Ignition has failed. This is its log:"
		cat /run/ignition.log
	fi
	for left in $(seq 300 -15 15); do
		printf 'Press Enter for emergency shell or wait %d seconds for reboot. \r' "$left"
		if read -r -t 15 _; then
			echo "Entering emergency mode. Leave the shell to reboot."
			setsid cttyhack sh
			break
		fi
	done
	reboot -f
}
trap emergency EXIT

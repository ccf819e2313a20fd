#!/bin/bash
# Writes a node's disk image to one disk of a machine that has booted by PXE, and reboots.
#
# The disk itself says how far an install has come. Sector 0 holds the mark "begun" from the first write on. It gets the
# image's own sector 0 last of all, when the rest has been read back, and until then no firmware takes the disk for bootable.
# From then on the mark "finished" counts, which is in the unused sector before the first MiB ends.
set -euo pipefail
shopt -s inherit_errexit

readonly mib=1048576 finished_sector=2047

refuse() {
	echo "nothing is installed: $*" >&2
	exit 1
}

# argument NAME prints the value of imgctl.NAME on the kernel's command line.
argument() { tr ' ' '\n' </proc/cmdline | sed -n "s/^imgctl\.$1=//p" | tail -n 1; }

# mark WORD prints a whole sector.
mark() { printf '%-511s\n' "imgctl install: $1"; }

# has_mark DISK SECTOR WORD
has_mark() { cmp -s -n 512 -i "$(($2 * 512)):0" "$1" <(mark "$3"); }

# signatures DISK prints the type of each signature that wipefs finds, once.
signatures() { wipefs --noheadings --output TYPE "$1" | sort -u; }

# is_finished DISK fails again once `wipefs --all` has taken the partition table, which is how a machine is installed anew.
is_finished() {
	has_mark "$1" $finished_sector finished && ! has_mark "$1" 0 begun && [ -n "$(signatures "$1" || echo unreadable)" ]
}

# check_free DISK WIPE refuses a disk that has anything on it but an install that was begun.
check_free() {
	local found
	found=$(signatures "$1")
	if has_mark "$1" 0 begun; then found=$(sed '/^gpt$/d' <<<"$found"); fi
	[ -z "$found" ] || [ -n "$2" ] ||
		refuse "$1 has data on it (${found//$'\n'/, }); name another disk, or let that be destroyed with \`wipe: true\`"
}

# check_choice NAME DISK... refuses to install beside a finished install, and a name that may be another disk's at each boot.
check_choice() {
	local name=$1 disk
	shift
	for disk; do
		! is_finished "$disk" || refuse "$disk has a finished install, which iPXE did not boot; put that disk first in the" \
			"boot order, or use UEFI with an iPXE from 2024 or later. To install anew, run \`wipefs --all\` on it first"
	done
	case $name in
	/dev/disk/by-id/* | /dev/disk/by-path/*) ;;
	*) [ $# -le 1 ] || refuse "the machine has $# disks, and $name may be any of them; use a name in /dev/disk/by-id or by-path" ;;
	esac
}

# disks prints those that the machine can write to.
disks() { lsblk --nodeps --noheadings --bytes --paths --output NAME,TYPE,RO,SIZE | awk '$2 $3 == "disk0" && $4 && !/zram/ { print $1 }'; }

# write_image IMAGE DISK may be cut off at any point.
write_image() {
	local image=$1 disk=$2 size
	size=$(stat --format=%s "$image")
	mark finished | dd of="$image" bs=512 seek=$finished_sector conv=notrunc status=none
	mark begun | dd of="$disk" bs=512 conv=notrunc,fsync status=none
	# What is all zeros in the image is skipped, so the disk has to have zeros there.
	blkdiscard --force --quiet --zeroout --offset 512 --length $((size - 512)) "$disk"
	dd if="$image" of="$disk" bs=$mib skip=1 seek=1 conv=notrunc,sparse,fsync status=none
	dd if="$image" of="$disk" bs=512 skip=1 seek=1 count=$finished_sector conv=notrunc,fsync status=none
	blockdev --flushbufs "$disk"
	cmp -i 512 -n $((size - 512)) "$image" "$disk" || refuse "$disk does not give back what was written to it; replace it"
	dd if="$image" of="$disk" bs=512 count=1 conv=notrunc,fsync status=none
}

# put_file IMAGE PARTITION NAME writes standard input to a file in a partition of the image.
put_file() {
	local start sectors
	read -r start sectors < <(partx --noheadings --output START,SECTORS --nr "$2" "$1")
	mount --options "loop,offset=$((start * 512)),sizelimit=$((sectors * 512))" "$1" partition
	(umask 077 && cat >"partition/$3")
	umount partition
}

# fetch_image leaves disk.raw in a folder in memory, with the machine's config on its OEM partition.
fetch_image() {
	local fetch=(curl --fail --silent --show-error --location --retry 12 --retry-delay 5 --retry-all-errors --output)
	mkdir -p /run/imgctl-install
	mount --types tmpfs --options size=90%,mode=700 tmpfs /run/imgctl-install
	cd /run/imgctl-install
	mkdir partition
	"${fetch[@]}" config.ign "$(argument config)"
	"${fetch[@]}" disk.tar.gz "$(argument release)/$IMAGE"
	sha256sum --check --status <<<"$SHA256  disk.tar.gz" || refuse "$IMAGE does not have the digest $SHA256; run \`imgctl verify\`"
	tar --extract --gzip --file disk.tar.gz disk.raw
	rm disk.tar.gz
	put_file disk.raw 6 config.ign <config.ign
	put_file disk.raw 1 "$MARK" <<<"$SHA256"
}

# wipe DISK stops the arrays and volumes that udev has started from it, and erases its signatures, those at its end too.
wipe() {
	local name type
	lsblk --noheadings --raw --paths --output NAME,TYPE "$1" | tac | while read -r name type; do
		case $type in
		disk | part | loop) wipefs --all --force --quiet "$name" ;;
		raid* | linear) [ ! -e "$name" ] || mdadm --stop "$name" ;;
		*) [ ! -e "$name" ] || dmsetup remove "$name" ;;
		esac
	done
}

main() {
	local name disk all
	name=$(argument install)
	udevadm wait --timeout=120 "$name" || refuse "the machine has no $name; it has $(echo /dev/disk/by-{id,path}/*)"
	udevadm settle || true
	disk=$(realpath "$name")
	mapfile -t all < <(disks)
	[[ " ${all[*]} " == *" $disk "* ]] || refuse "$name is no whole disk that can be written; the machine has ${all[*]}"
	[ "$(blockdev --getss "$disk")" = 512 ] || refuse "$name has sectors of another size than the image's 512 bytes; name another disk"
	check_choice "$name" "${all[@]}"
	check_free "$disk" "$(argument wipe)"
	echo "fetching $IMAGE"
	fetch_image
	[ "$(blockdev --getsize64 "$disk")" -ge "$(stat --format=%s disk.raw)" ] ||
		refuse "$name is smaller than the image's $(stat --format=%s disk.raw) bytes; name another disk"
	echo "writing it to $name, and reading it back"
	if [ -n "$(argument wipe)" ]; then wipe "$disk"; fi
	write_image disk.raw "$disk"
	echo "the install is finished and verified"
	systemctl --no-block reboot
}

[ "${BASH_SOURCE[0]}" != "$0" ] || main

#!/bin/sh
# A flexvolume driver for the volume suite. The name of its file says what it mounts: rbd, gluster or dir.
set -eu
kind=${0##*/} verb=$1 dir=${2-} options=${3-}

option() { printf %s "$options" | sed -n "s|.*\"$1\":\"\([^\"]*\)\".*|\1|p"; }

mount_rbd() {
	device=$(rbd map "$(option image)" --mon-host "$(option server)" --id admin --key "$(option key)" --conf /dev/null $read_only)
	blkid "$device" || mkfs.ext4 -q "$device"
	mount -o "$mode" "$device" "$dir"
}

mount_gluster() { mount -t glusterfs -o "$mode" "$(option server):/$(option image)" "$dir"; }

mount_dir() {
	mkdir -p /var/lib/imgctl-test-flexvolume
	mount --bind -o "$mode" /var/lib/imgctl-test-flexvolume "$dir"
}

unmount() {
	device=$(findmnt --noheadings --output SOURCE "$dir") || return 0
	umount "$dir"
	if [ "$kind" = rbd ]; then rbd unmap "$device" --conf /dev/null; fi
}

mode=$(option kubernetes.io/readwrite) read_only=
if [ "$mode" = ro ]; then read_only=--read-only; fi

case $verb in
init) echo '{"status": "Success", "capabilities": {"attach": false, "selinuxRelabel": false, "fsGroup": false}}' && exit ;;
mount) work=mount_$kind ;;
unmount) work=unmount ;;
*) echo '{"status": "Not supported"}' && exit 1 ;;
esac

# kubelet takes all that a driver prints for its answer.
set +e
said=$(set -e; $work 2>&1)
if [ $? = 0 ]; then
	echo '{"status": "Success"}'
else
	echo "{\"status\": \"Failure\", \"message\": \"$(printf %s "$said" | tr -c '[:print:]' ' ' | tr '"\\' "'/")\"}"
	exit 1
fi

#!/bin/bash
# `settings apply` makes the node's files those of the settings that are merged. `settings edited` lists the files that differ.
#
# $state has a copy of each version from which a file on the node may be. That is one version, except while another is being
# applied, so a run that is cut off is finished or undone by the next. A file that is from none of them is someone's own, and stays.
set -euo pipefail
shopt -s nullglob
umask 022

# shellcheck source=/dev/null
source /etc/imgctl/update.conf
state=/var/lib/imgctl-settings
merged=/usr/lib/imgctl/$SETTINGS

# describe PATH prints a text that is the same for equal files. Ignition drops the bits above 777.
describe() {
	if [ -L "$1" ]; then
		echo "link $(readlink "$1")"
	elif [ -f "$1" ]; then
		printf 'file %o %s\n' $((0$(stat -c %a "$1") & 0777)) "$(sha256sum <"$1")"
	elif [ -e "$1" ]; then
		echo other
	fi
}

exists() { [ -e "$1" ] || [ -L "$1" ]; }
is_directory() { [ -d "$1" ] && [ ! -L "$1" ]; }

# files COPY... prints the paths of all files and links of some copies.
files() { for copy; do find "$copy/root" ! -type d -printf '/%P\n'; done | sort -u; }

# default PATH prints where the OS or a layer has the file that a path starts with, if one does.
default() {
	local file
	for file in "/usr/share/flatcar$1" /usr/share/factory/*/"${1#/}"; do
		if exists "$file"; then echo "$file" && return; fi
	done
}

# is_ours PATH FOUND tells whether a version left what was found at a path. One that lacks the path left nothing, or the default.
# A directory is removed before a file takes its place.
is_ours() {
	local copy
	for copy in "$state"/*; do
		if [ "$2" = "$(describe "$copy/root$1")" ]; then return; fi
		if is_directory "$copy/root$1" && [ -z "$2" ]; then return; fi
		if ! exists "$copy/root$1" && [ "$2" = "$(describe "$(default "$1")")" ]; then return; fi
	done
	false
}

# update_file PATH
update_file() {
	local found wanted=$new/root$1
	if grep -qxF -- "$1" "$new/untouched"; then return; fi
	if is_directory "$wanted"; then wanted=; elif ! exists "$wanted"; then wanted=$(default "$1"); fi
	found=$(describe "$1")
	[ "$found" != "$(describe "$wanted")" ] || return 0
	if ! is_ours "$1" "$found"; then
		echo "keeping $1, which was changed on this node"
		echo "$1" >>"$state/.kept"
	elif [ -z "$wanted" ]; then
		[ "$found" = other ] || rm -v -- "$1"
	elif [ "$found" = other ] && ! rmdir -- "$1"; then
		echo "keeping the directory $1"
	else
		echo "writing $1"
		cp -PT --remove-destination --preserve=mode -- "$wanted" "${1%/*}/.imgctl-new"
		sync --file-system "${1%/*}"
		mv -T -- "${1%/*}/.imgctl-new" "$1"
	fi
}

# update_directory MODE PATH leaves a mode that someone has changed.
update_directory() {
	local copy
	exists "$2" || mkdir -m "$1" -- "$2"
	for copy in "${old[@]}"; do
		if [ -d "$copy/root$2" ] && [ "$(stat -c %a "$copy/root$2")" = "$(stat -c %a "$2")" ]; then chmod "$1" -- "$2"; fi
	done
}

# Files go first and come last, since one may be where a directory has to be, or the other way round.
update_files() {
	local path mode
	comm -23 <(files "${old[@]}") <(files "$new") | while IFS= read -r path; do update_file "$path"; done
	find "$new/root" -mindepth 1 -type d -printf '%m\t/%P\n' | while IFS=$'\t' read -r mode path; do update_directory "$mode" "$path"; done
	files "$new" | while IFS= read -r path; do update_file "$path"; done
}

# One unit that cannot be enabled or disabled must not hold up the others, just as with Ignition.
unit() { systemctl --no-reload "$1" -- "$2" || true; }

update_all() {
	local name dropped
	mapfile -t dropped < <(sort -u "${old[@]/%//enabled}" | grep -vxFf "$new/enabled")
	for name in "${dropped[@]}"; do unit disable "$name"; done
	update_files
	while read -r name; do
		if [ -n "$(grep -LxF -- "$name" "${old[@]/%//enabled}")" ] || systemctl is-enabled --quiet -- "$name"; then unit enable "$name"; fi
	done <"$new/enabled"

	# This boot was planned with the old units, and its first steps have read the old files.
	systemctl daemon-reload
	for name in "${dropped[@]}"; do systemctl --no-block stop -- "$name" || true; done
	systemctl --no-block try-restart systemd-modules-load.service systemd-sysctl.service
	systemctl --no-block start default.target
	if [[ $(files "$state"/*) == */etc/udev/* ]]; then udevadm control --reload && udevadm trigger --action=add || true; fi
}

apply() {
	local version new copy old=()
	version=$(sed -n 's/^SYSEXT_VERSION_ID=//p' "/usr/lib/extension-release.d/extension-release.$SETTINGS")
	new=$state/$version
	for copy in "$state"/*; do [ "$copy" = "$new" ] || old+=("$copy"); done
	if [ ! -e "$new" ]; then
		install -d -m 700 "$state"
		rm -rf "$state/.spare"
		cp -R --preserve=mode "$merged" "$state/.spare"
		sync --file-system "$state"
		mv -T "$state/.spare" "$new"
		sync --file-system "$state"
	fi
	# At the first boot, Ignition has written these very files.
	[ "${#old[@]}" != 0 ] || return 0
	echo "applying $SETTINGS $version"
	update_all
	sync
	for copy in "${old[@]}"; do
		rm -rf "$state/.spare"
		mv -T "$copy" "$state/.spare"
	done
	rm -rf "$state/.spare"
}

edited() {
	local path
	{ files "$state"/* && cat "$state/.kept" 2>/dev/null || true; } | sort -u | while IFS= read -r path; do
		is_ours "$path" "$(describe "$path")" || echo "edited on this node, and kept: $path"
	done
}

case ${1-} in
apply | edited) "$1" ;;
*) echo "usage: settings apply|edited" >&2 && exit 2 ;;
esac

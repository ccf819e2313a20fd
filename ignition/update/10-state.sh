#!/bin/bash
# Keeps this node's layers up to date. Nothing that it does takes effect before the next boot.
#
# A generation is a directory with a link to one version of each layer. The links in /etc/extensions lead through $current,
# so one rename stages a whole generation.
set -euo pipefail
shopt -s nullglob

store=/opt/extensions
current=$store/.current
# With settings, this has the last two generations that ran, newest first, in the form that lineup prints.
history=$store/.history
# With rollBack: what was healthy in the last good generation, the sets of versions that failed, and the last failure.
healthy=$store/.healthy
rejected=$store/.rejected
failure=$store/.failure

# known has each layer that the node has or had. The arrays are by ID.
known=
# running and staged have versions. One is empty where the layer is absent.
declare -A running staged
# series has the start of the versions that the timer takes, as in v1.34.
# seen has the newest version that was staged or turned down, which is what makes going back last.
declare -A series seen

fail() {
	echo "update: $*" >&2
	exit 1
}

# The functions that take no ID work on the layer $id.
link() { echo "/etc/extensions/$id.raw"; }
image() { echo "$store/$id/$id-v$1-$ARCH.raw"; }
transfer() { echo "/etc/sysupdate.$1.d/$1.conf"; }

version_of() {
	local name=${1##*/}
	name=${name#"$id-v"}
	echo "${name%"-$ARCH.raw"}"
}

series_of() { if [[ $1 =~ ^([0-9]+(\.[0-9]+)?\.)[0-9] ]]; then echo "v${BASH_REMATCH[1]}"; else echo v; fi; }
in_series() { [[ v$1 == "${series[$id]}"* ]]; }
newer() { systemd-analyze compare-versions "$1" gt "$2"; }

# installed START prints the versions on the disk.
installed() { for file in "$store/$id/$id-$1"*"-$ARCH.raw"; do version_of "$file"; done; }

# newest START [BELOW] passes over what was withdrawn, and prints nothing if there is no such version.
newest() {
	local version best=
	for version in $(installed "$1"); do
		if is_withdrawn "$version"; then continue; fi
		if [ -n "${2-}" ] && ! newer "$2" "$version"; then continue; fi
		if [ -z "$best" ] || newer "$version" "$best"; then best=$version; fi
	done
	echo "$best"
}

previous() { [ -z "${running[$id]}" ] || newest v "${running[$id]}"; }

# load reads the node's state. Until its first generation, a node has only the links and the transfers that Ignition wrote.
load() {
	local id start last
	known=$LAYERS
	[ ! -e "$current/layers" ] || known=$(cut -d' ' -f1 "$current/layers" | xargs)
	for id in $known; do
		running[$id]=$(sed -n 's/^SYSEXT_VERSION_ID=//p' "/usr/lib/extension-release.d/extension-release.$id" 2>/dev/null || true)
		staged[$id]=$(version_of "$(readlink -e "$(link)")")
		[ ! -e "$current/layers" ] || continue
		series[$id]=$(sed -n "s/^MatchPattern=$id-\(.*\)@v.*/\1/p" "$(transfer "$id")")
		in_series "${staged[$id]}" || series[$id]=$(series_of "${staged[$id]}")
		seen[$id]=$(newest "${series[$id]}")
	done
	[ ! -e "$current/layers" ] || while read -r id start last; do series[$id]=$start seen[$id]=$last; done <"$current/layers"
}

# lineup running|staged
lineup() {
	local -n versions=$1
	local id
	for id in $known; do printf %s "${versions[$id]:+ $id=${versions[$id]} }"; done
	echo
}

# present prints the layers of the next boot.
present() {
	local id all=()
	for id in $known; do [ -z "${staged[$id]}" ] || all+=("$id"); done
	echo "${all[*]}"
}

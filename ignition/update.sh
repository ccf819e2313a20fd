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

# known has each layer that the node has or had. The arrays are by ID.
known=
# running and staged have versions. One is empty where the layer is absent.
declare -A running staged
# series has the start of the versions that the timer takes, as in v1.34.
# seen has the newest version that was staged or turned down, which is what makes going back last.
declare -A series seen

usage() {
	cat >&2 <<-'END'
		usage: update                   fetch the newest patch release of each layer, as the timer does
		       update status            show which versions run, which will after a reboot, and the settings that were edited here
		       update back ID           drop the newer version of a layer that is staged, else stage the one before;
		                                with updateSettings, do that for all layers and the settings, and take no ID
		       update follow ID SERIES  move a layer to another series, such as 1.35, and stage its newest release
		       update exec ID PROGRAM   run a program of the staged version, such as kubeadm
	END
	exit 2
}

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
newer() { systemd-analyze compare-versions "$1" gt "$2"; }

# installed START prints the versions on the disk.
installed() { for file in "$store/$id/$id-$1"*"-$ARCH.raw"; do version_of "$file"; done; }

# newest START [BELOW] prints nothing if there is no such version.
newest() {
	local version best=
	for version in $(installed "$1"); do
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
		[[ v${staged[$id]} == "${series[$id]}"* ]] || series[$id]=$(series_of "${staged[$id]}")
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

# replace FILE renames FILE.new over it, such that a power cut leaves one or the other.
replace() {
	sync --file-system "$store" /etc
	mv -T "$1.new" "$1"
	sync --file-system "$store" /etc
}

point() { ln -sfT "$2" "$1.new" && replace "$1"; }
is_adopted() { [ "$(readlink "$(link)")" = "$current/$id.raw" ]; }

# commit makes a generation of the arrays, and stages it.
commit() {
	local id next other
	next=$(mktemp -d "$store/.generation.XXXXXX")
	chmod 755 "$next"
	for id in $known; do echo "$id ${series[$id]} ${seen[$id]}"; done >"$next/layers"
	for id in $(present); do
		ln -s "$(image "${staged[$id]}")" "$next/$id.raw"
		# systemd passes over a link that leads nowhere, as that of an added layer does until the rename.
		[ -L "$(link)" ] || ln -s "$current/$id.raw" "$(link)"
	done
	point "$current" "${next##*/}"
	for id in $(present); do is_adopted || point "$(link)" "$current/$id.raw"; done
	find /etc/extensions -maxdepth 1 -lname "$current/*" -xtype l -delete
	for other in "$store"/.generation.*; do [ "$other" = "$next" ] || rm -r -- "$other"; done
}

# record LINE... replaces the history.
record() { printf '%s\n' "$@" >"$history.new" && replace "$history"; }

# begin comes before any change. It moves the links that Ignition or an operator made into a generation.
begin() {
	local id last
	for id in $(present); do is_adopted || commit; done
	[ -n "$SETTINGS" ] && [ "$(lineup running)" = "$(lineup staged)" ] || return 0
	last=$(head -n1 "$history" 2>/dev/null || true)
	[ "$last" = "$(lineup running)" ] || record "$(lineup running)" ${last:+"$last"}
}

# From systemd 260 on, a download that fails or is killed leaves a file behind, and sysupdate takes that file for the
# version itself: it never fetches that version again.
discard_downloads() { rm -f -- "$store/$id"/.sysupdate.partial.* "$store/$id"/.sysupdate.pending.*; }

# download has sysupdate fetch the newest version of the series, and move no link.
download() {
	local status=0 model definitions=/run/imgctl-update.d
	model=$(transfer "$id")
	[ -e "$model" ] || model=$(transfer "$SETTINGS")
	mkdir -p "$definitions" "$store/$id" || return
	sed -E -e '/^CurrentSymlink=/d' -e "/^Path=/s|/[^/]+(/?)$|/$id\1|" -e "s/^MatchPattern=.*/MatchPattern=$id-${series[$id]}@v-%a.raw/" \
		"$model" >"$definitions/layer.conf" || return
	discard_downloads
	# From systemd 262 on, the keys in /usr are trusted too, unless a keyring is named.
	SYSTEMD_OPENPGP_KEYRING=/etc/systemd/import-pubring.gpg /usr/lib/systemd/systemd-sysupdate --definitions="$definitions" update || status=$?
	discard_downloads
	return "$status"
}

# take puts the newest version into the arrays, unless the node has gone back from it.
take() {
	local version
	download || return
	version=$(newest "${series[$id]}")
	[ -n "$version" ] || return
	if [ "$version" != "${seen[$id]}" ] || [ -z "${staged[$id]}" ]; then staged[$id]=$version seen[$id]=$version; fi
}

# with_image VERSION COMMAND... runs a command with one more first argument: a directory that has the files of a version.
with_image() (
	mounted=$(mktemp -d /run/imgctl-update.XXXXXX) || exit
	trap 'umount -q "$mounted" || true; rmdir "$mounted"' EXIT
	mount -t squashfs -o loop,ro "$(image "$1")" "$mounted" && "$2" "$mounted" "${@:3}"
)

print_part() { cat "$1/usr/lib/imgctl/$id/$2"; }
run_program() { PATH=$1/usr/bin:$PATH "$1/usr/bin/$2" "${@:3}"; }

# take_settings also sets wanted to the other layers that these settings are for, and drops the rest from the arrays.
take_settings() {
	local id=$SETTINGS listed masks start
	take && listed=$(with_image "${staged[$id]}" print_part layers) && masks=$(with_image "${staged[$id]}" print_part masks) || return
	if [ "$masks" != "$MASKS" ]; then
		echo "update: $id ${staged[$id]} changes which of the OS's own extensions are off, and that takes a new machine" >&2
		return 1
	fi
	wanted=
	while read -r id start; do
		wanted+=" $id"
		[[ " $known " == *" $id "* ]] || known+=" $id" running[$id]='' staged[$id]='' seen[$id]=''
		[ -n "${staged[$id]}" ] || series[$id]=$start
	done <<<"$listed"
	for id in $known; do [[ " $wanted $SETTINGS " == *" $id "* ]] || staged[$id]=''; done
}

# take_all ID... goes on after a failure, so that one feed cannot hold up the others, and lists those in failed.
# With settings, it takes the layers that they name instead.
take_all() {
	local id wanted=$*
	failed=
	if [ -n "$SETTINGS" ] && ! take_settings; then failed=" $SETTINGS" wanted=; fi
	for id in $wanted; do take || failed+=" $id"; done
}

# prune keeps the newest version even if the node has gone back from it, or sysupdate would fetch it again.
prune() {
	local keep version
	[ -n "${running[$id]}" ] || [ -z "${staged[$id]}" ] || return 0
	keep=" ${running[$id]} ${staged[$id]} ${staged[$id]:+$(newest "${series[$id]}")} $(previous) "
	for version in $(installed v); do
		[[ $keep == *" $version "* ]] || grep -qsF " $id=$version " "$history" || rm -v -- "$(image "$version")"
	done
}

status() {
	local id
	for id in $known; do
		[ -z "${running[$id]}${staged[$id]}" ] || echo "$id: running ${running[$id]:-nothing}, after a reboot ${staged[$id]:-nothing}"
	done
}

finish() {
	local id
	for id in $known; do prune; done
	status
	if [[ $MODE == kured && -n $(lineup running) && $(lineup running) != "$(lineup staged)" ]]; then touch /run/reboot-required; fi
}

fetch_all() {
	local before
	before=$(lineup staged)
	take_all "$known"
	[[ -z $failed || -z $SETTINGS ]] || fail "these layers could not be fetched, so all layers and the settings stay as they are:$failed"
	[ "$(lineup staged)" = "$before" ] || commit
	finish
	[ -z "$failed" ] || fail "these layers could not be updated, and stay as they are:$failed"
}

# return_to VERSION also returns to its series. Otherwise the next release of a minor that the node has left would bring it there again.
return_to() {
	[[ -n $1 && -e $(image "$1") ]] || fail "there is no earlier version of $id in $store/$id"
	staged[$id]=$1
	series[$id]=$(series_of "$1")
	seen[$id]=$(newest "${series[$id]}")
}

back_alone() {
	if [ -n "${running[$id]}" ] && newer "${staged[$id]}" "${running[$id]}"; then return_to "${running[$id]}"; else return_to "$(previous)"; fi
}

back_together() {
	local id entry earlier
	mapfile -t earlier < <(grep -svxF -- "$(lineup staged)" "$history")
	[ "${#earlier[@]}" != 0 ] || fail "there is no earlier generation that has run on this node"
	for id in $known; do staged[$id]=''; done
	for entry in ${earlier[0]}; do id=${entry%%=*} && return_to "${entry#*=}"; done
	record "${earlier[@]}"
}

back() {
	if [ -n "$SETTINGS" ]; then back_together; else back_alone; fi
	commit
	finish
}

# follow SERIES stores nothing until all is fetched, so that the timer never makes a move that an operator has given up.
follow() {
	local moved=$id other
	[[ $1 =~ ^v?([0-9]+(\.[0-9]+)?)$ ]] || fail "$1 is not a series; write it as in 1.35"
	[[ " $TOGETHER " != *" $id "* ]] || moved=$TOGETHER
	for other in $moved; do series[$other]=v${BASH_REMATCH[1]}. seen[$other]=''; done
	take_all "$id"
	[ -z "$failed" ] || fail "no release of$failed could be fetched for $1, so nothing has changed; publish one first"
	commit
	finish
}

choose() {
	id=$1
	[[ " $(present) " == *" $id "* ]] || fail "there is no layer $id; this node has: $(present)"
}

[ "$EUID" = 0 ] || fail "run it as root"
# SETTINGS is the layer of the node's settings. TOGETHER has the layers that share its series, and MASKS the OS's extensions that are off.
SETTINGS='' TOGETHER='' MASKS=''
# shellcheck source=/dev/null
source /etc/imgctl/update.conf
exec 9>/run/imgctl-update.lock
flock 9
load

case "${1-} $#" in
" 0") begin; fetch_all ;;
"status 1") status; [ -z "$SETTINGS" ] || bash /etc/imgctl/settings edited ;;
"back 1") [ -n "$SETTINGS" ] || usage; begin; back ;;
"back 2") choose "$2"; begin; back ;;
"follow 3") choose "$2"; begin; follow "$3" ;;
"exec "[12]) usage ;;
"exec "*) choose "$2"; with_image "${staged[$id]}" run_program "${@:3}" ;;
*) usage ;;
esac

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
	[ -z "$DEADLINE" ] || note_health
	[ -n "$SETTINGS" ] && [ "$(lineup running)" = "$(lineup staged)" ] || return 0
	last=$(head -n1 "$history" 2>/dev/null || true)
	[ "$last" = "$(lineup running)" ] || record "$(lineup running)" ${last:+"$last"}
}

# with_image VERSION COMMAND... runs a command with one more first argument: a directory that has the files of a version.
with_image() (
	mounted=$(mktemp -d /run/imgctl-update.XXXXXX) || exit
	trap 'umount -q "$mounted" || true; rmdir "$mounted"' EXIT
	mount -t squashfs -o loop,ro "$(image "$1")" "$mounted" && "$2" "$mounted" "${@:3}"
)

print_part() { cat "$1/usr/lib/imgctl/$id/$2"; }
run_program() { PATH=$1/usr/bin:$PATH "$1/usr/bin/$2" "${@:3}"; }

# prune keeps the newest version even if the node has gone back from it, or sysupdate would fetch it again.
prune() {
	local keep version
	[ -n "${running[$id]}" ] || [ -z "${staged[$id]}" ] || return 0
	keep=" ${running[$id]} ${staged[$id]} ${staged[$id]:+$(newest "${series[$id]}")} $(previous) "
	for version in $(installed v); do
		[[ $keep == *" $version "* ]] || grep -qsF " $id=$version " "$history" "$healthy" || rm -v -- "$(image "$version")"
	done
}

# stage VERSION also returns to its series. Otherwise the next release of a minor that the node has left would bring it there again.
stage() {
	staged[$id]=$1 seen[$id]=$1
	[ -z "$1" ] || in_series "$1" || series[$id]=$(series_of "$1")
}

# return_to VERSION turns down all newer versions that the node has.
return_to() {
	[[ -n $1 && -e $(image "$1") ]] || fail "there is no earlier version of $id in $store/$id"
	stage "$1"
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

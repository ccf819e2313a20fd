# From systemd 260 on, a download that fails or is killed leaves a file behind, and sysupdate takes that file for the
# version itself: it never fetches that version again.
discard_downloads() { rm -f -- "$store/$id"/.sysupdate.partial.* "$store/$id"/.sysupdate.pending.*; }

# model prints the path of a transfer that has the site's address. A layer that came with settings has none of its own.
model() { if [ -e "$(transfer "$id")" ]; then transfer "$id"; else transfer "$SETTINGS"; fi; }

# sysupdate VERB works on the layer's series, and moves no link.
sysupdate() {
	local status=0
	mkdir -p "$work" "$store/$id" || return
	sed -E -e '/^CurrentSymlink=/d' -e "/^Path=/s|/[^/]+(/?)$|/$id\1|" -e "s/^MatchPattern=.*/MatchPattern=$id-${series[$id]}@v-%a.raw/" \
		"$(model)" >"$work/layer.conf" || return
	discard_downloads
	# From systemd 262 on, the keys in /usr are trusted too, unless a keyring is named.
	SYSTEMD_OPENPGP_KEYRING=$keyring /usr/lib/systemd/systemd-sysupdate --definitions="$work" "$1" || status=$?
	discard_downloads
	return "$status"
}

# take puts the newest version into the arrays, unless the node has gone back from it. Only a withdrawal leads to an older one.
take() {
	local version
	sysupdate update && fetch_offer || return
	version=$(newest "${series[$id]}")
	if is_withdrawn "${seen[$id]}"; then seen[$id]=${staged[$id]}; fi
	if [ -z "$version" ]; then
		[ -n "${staged[$id]}" ] && in_series "${staged[$id]}"
	elif [[ -z ${staged[$id]} || -z ${seen[$id]} ]] || is_withdrawn "${staged[$id]}" || newer "$version" "${seen[$id]}"; then
		stage "$version"
	fi
}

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

# hold_rejected takes out of the arrays each set of versions that has failed on this node. A newer version of any of them
# makes another set, which gets its chance. Settings are for one list of layers, so holding them holds all.
hold_rejected() {
	local id set entry
	[ -e "$rejected" ] || return 0
	while read -r set; do
		for entry in $set; do [[ $(lineup staged) == *" $entry "* ]] || continue 2; done
		echo "not taking $set again, with which this node has gone back"
		if [[ -n $SETTINGS && " $set" == *" $SETTINGS="* ]]; then load && return; fi
		for entry in $set; do id=${entry%%=*} && stage "$(version_of "$(readlink -e "$(link)")")"; done
	done <"$rejected"
}

finish() {
	local id
	for id in $known; do prune; done
	status
	if [[ $MODE == kured && -n $(lineup running) && $(lineup running) != "$(lineup staged)" ]]; then touch /run/reboot-required; fi
}

fetch_all() {
	local before deaf=
	# A site that only the first release of imgctl has written to has no ledger.
	hear || [[ $serial = 0 && $channel = stable ]] || deaf=yes
	drop_withdrawn
	before=$(lineup staged)
	take_all "$known"
	[[ -z $failed || -z $SETTINGS ]] || fail "these layers could not be fetched, so all layers and the settings stay as they are:$failed"
	hold_rejected
	[ "$(lineup staged)" = "$before" ] || commit
	finish
	[ -z "$failed" ] || fail "these layers could not be updated, and stay as they are:$failed"
	[ -z "$deaf" ] || fail "the site's ledger.txt could not be taken, so this node may have missed a recall or a release of its channel"
}

# follow SERIES stores nothing until all is fetched, so that the timer never makes a move that an operator has given up.
follow() {
	local moved=$id other start=v
	[[ $1 =~ ^v?([0-9]+(\.[0-9]+)?)$ || $1 = any ]] || fail "$1 is not a series; write it as in 1.35, or any"
	[ "$1" = any ] || start=v${BASH_REMATCH[1]}.
	[[ " $TOGETHER " != *" $id "* ]] || moved=$TOGETHER
	for other in $moved; do series[$other]=$start seen[$other]=''; done
	hear || true
	take_all "$id"
	[ -z "$failed" ] || fail "no release of$failed could be fetched for $1, so nothing has changed; publish one first"
	# An operator may try again what has failed.
	[ ! -e "$rejected" ] || sed -i "/\(^\| \)$id=/d" "$rejected"
	commit
	finish
}

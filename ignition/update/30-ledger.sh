# The site's ledger says what each channel has, and what was withdrawn. The node keeps the lines of the newest that it has seen.
ledger=$store/.ledger
channel_file=/etc/imgctl/channel
work=/run/imgctl-update.d
keyring=/etc/systemd/import-pubring.gpg

load_ledger() {
	channel=$(tr -d '[:space:]' 2>/dev/null <"$channel_file" || true)
	channel=${channel:-stable}
	serial=$(sed -n '1s/.* //p' "$ledger" 2>/dev/null || echo 0)
}

is_withdrawn() { grep -qsxF "withdrawn $id $ARCH $1" "$ledger"; }

# fetch PATH FILE downloads from the site that the node's transfers name.
fetch() {
	local site
	site=$(sed -nE '/^Path=https?:/{s|^Path=(.*)/layers/[^/]+/?$|\1|;s/%%/%/g;p;q}' "$(model)")
	curl --fail --silent --show-error --location --globoff --connect-timeout 30 --speed-time 60 --output "$2" "$site/$1"
}

# is_signed SIGNATURE FILE trusts the node's keyring alone.
is_signed() {
	gpg --no-options --no-default-keyring --no-auto-key-locate --no-auto-check-trustdb --batch --quiet --trust-model=always \
		--homedir="$(mktemp -d "$work/gpg.XXXXXX")" --keyring="$keyring" --verify "$1" "$2" 2>/dev/null
}

# hear takes the site's ledger, unless that is older than the node's. The first line is the signature of the rest.
hear() {
	local id kind found
	id=$(present) id=${id%% *}
	rm -rf "$work" && mkdir -p "$work" && fetch ledger.txt "$work/fetched" || return
	head -n1 "$work/fetched" | base64 -d >"$work/signature" 2>/dev/null
	tail -n+2 "$work/fetched" >"$work/text"
	if ! { is_signed "$work/signature" "$work/text" && read -r kind _ found <"$work/text" && [ "$kind" = imgctl-ledger ]; }; then
		echo "update: the site's ledger.txt is not signed by a key of this node" >&2
		return 1
	elif [ "$found" -lt "$serial" ]; then
		echo "update: the site's ledger.txt has the serial $found, but this node has seen $serial, and keeps to that" >&2
		return 1
	elif [ "$found" != "$serial" ]; then
		grep -v '^record ' "$work/text" >"$ledger.new" && replace "$ledger" && load_ledger
	fi
}

# fetch_offer downloads the newest version that the ledger has for the node, if no manifest has brought one as new.
# That is a version of another channel, or one that is older than a withdrawn version on the disk.
fetch_offer() {
	local version sum channels have partial=$store/$id/.sysupdate.partial.offer
	have=$(newest "${series[$id]}")
	while read -r _ _ _ version sum channels; do
		in_series "$version" || continue
		[[ " $channels " == *" $channel "* || " $channels " == *" stable "* ]] || continue
		[ -z "$have" ] || newer "$version" "$have" || return 0
		if ! fetch "layers/$id/$id-v$version-$ARCH.raw" "$partial" || ! sha256sum --check --quiet <<<"$sum  $partial"; then
			discard_downloads
			return 1
		fi
		chmod 644 "$partial" && sync "$partial" && mv -T "$partial" "$(image "$version")"
		return
	done < <(grep -sF "offer $id $ARCH " "$ledger")
}

# unstage ID... returns those layers to the versions that run. With settings, all layers go together.
unstage() {
	local id ids=$*
	[ -n "$ids" ] || return 0
	if [ -n "$SETTINGS" ]; then ids=$known; fi
	for id in $ids; do
		# A layer that could not be merged is no reason to have none.
		[ "${staged[$id]}" = "${running[$id]}" ] || [ -z "${running[${SETTINGS:-$id}]}" ] || stage "${running[$id]}"
	done
	commit
}

# drop_withdrawn needs no download, so that no failure can hold it up.
drop_withdrawn() {
	local id dropped=()
	for id in $known; do
		if [ "${staged[$id]}" != "${running[$id]}" ] && is_withdrawn "${staged[$id]}"; then dropped+=("$id"); fi
	done
	[ "${#dropped[@]}" = 0 ] || echo "dropping the staged version of ${dropped[*]}, which was withdrawn"
	unstage "${dropped[@]}"
}

# change_channel NAME forgets what the old channel has brought and the node has not run. It never returns to an older version.
change_channel() {
	local id version ahead=()
	[[ $1 =~ ^[a-z][a-z0-9-]{0,31}$ ]] || fail "$1 is not a channel; use up to 32 lower-case letters, digits and -, as in canary"
	if [ "$1" != "$channel" ]; then
		for id in $known; do
			if [ -n "${running[$id]}" ] && newer "${staged[$id]}" "${running[$id]}"; then ahead+=("$id"); fi
		done
		unstage "${ahead[@]}"
		for id in $known; do
			[[ -n ${running[$id]} && ${staged[$id]} = "${running[$id]}" ]] || continue
			for version in $(installed v); do if newer "$version" "${running[$id]}"; then rm -- "$(image "$version")"; fi; done
		done
		echo "$1" >"$channel_file.new" && replace "$channel_file" && load_ledger
	fi
	fetch_all
	[ "$1" = stable ] || grep -qsE "^offer .* $1( |$)" "$ledger" || echo "the site has no channel $1 yet, so this node takes what stable has"
}

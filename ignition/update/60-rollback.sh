# A generation's first boot is judged by points: `layers`, `feed`, and those of `kubelet` and the units that were healthy before.
# A unit is up once it has been active for this many seconds, which one that keeps crashing never is.
steady=30
# A generation that has started this many boots and reached no verdict has failed.
most_boots=3

this_boot() { cat /proc/sys/kernel/random/boot_id; }
property() { systemctl show --value --property="$2" -- "$1"; }

is_up() {
	local now
	read -r now _ </proc/uptime
	[ "$(property "$1" ActiveState)" = active ] && ((${now%.*} - $(property "$1" ActiveEnterTimestampMonotonic) / 1000000 >= steady))
}

# was_skipped holds for a unit that is only for some boots, such as the first.
was_skipped() { [[ $(property "$1" ConditionResult) = no && $(property "$1" ConditionTimestampMonotonic) != 0 ]]; }

# units prints those that the running layers and settings start, with kubelet and its runtime.
units() {
	local id
	{
		for id in $known; do [ -z "${running[$id]}" ] || property "imgctl-$id.target" Wants; done
		[ -z "$SETTINGS" ] || { echo imgctl-settings.service && cat "/usr/lib/imgctl/$SETTINGS/enabled" 2>/dev/null; } || true
		echo kubelet.service containerd.service
	} | tr ' ' '\n' | grep -v -e '^$' -e '@\.' | sort -u
}

# holds POINT asks the update's own unit about the feed, since that has the proxy and the CAs. kubelet answers without a cluster.
holds() {
	case $1 in
	layers) load && [ "$(lineup running)" = "$(lineup staged)" ] ;;
	feed) timeout 120 systemctl --quiet start imgctl-update.service 2>/dev/null ;;
	kubelet) curl --fail --silent --noproxy '*' --max-time 10 --output /dev/null http://127.0.0.1:10248/healthz ;;
	*) is_up "$1" || was_skipped "$1" || { load && ! units | grep -xF -- "$1" >/dev/null; } ;;
	esac
}

# reaches_feed is what the update's unit does during a trial. It fetches and verifies a manifest, and takes nothing.
reaches_feed() {
	local id
	for id in $(present); do if sysupdate list >/dev/null; then return; fi; done
	false
}

# await POINT... prints the points that still fail at the deadline.
await() {
	local point failing=("$@") left end=$((SECONDS + DEADLINE))
	while [ "${#failing[@]}" != 0 ] && ((SECONDS < end)); do
		left=()
		for point in "${failing[@]}"; do holds "$point" || left+=("$point"); done
		failing=("${left[@]}")
		[ "${#failing[@]}" = 0 ] || sleep 5
	done
	echo "${failing[*]}"
}

has_kubelet() { [ -e "$1/usr/bin/kubelet" ]; }

# minor_of LINEUP prints the series of the layer that has kubelet.
minor_of() {
	local id entry
	for entry in $1; do
		id=${entry%%=*}
		if with_image "${entry#*=}" has_kubelet 2>/dev/null; then series_of "${entry#*=}" && return; fi
	done
}

write_health() {
	local unit
	{
		echo "boot $(this_boot)"
		echo "lineup $(lineup running)"
		if holds kubelet; then echo "point kubelet"; fi
		for unit in $(units); do if is_up "$unit"; then echo "point $unit"; fi; done
	} >"$healthy.new"
	replace "$healthy"
}

# note_health leaves alone what a generation that has not been judged yet must live up to.
note_health() {
	[ -n "$(lineup running)" ] || return 0
	if [[ ! -e $healthy || $(field "$healthy" lineup) = "$(lineup running)" ]]; then write_health; fi
}

# write_failure TRIED BEFORE POINTS OUTCOME
write_failure() {
	local point reason=
	for point in $3; do
		case $point in
		boots) reason+=", $most_boots boots ended before it could be judged" ;;
		layers) reason+=", not all layers were merged" ;;
		feed) reason+=", the feed could not be fetched and verified" ;;
		kubelet) reason+=", kubelet did not answer" ;;
		*) reason+=", $point was not up" ;;
		esac
	done
	printf '%s\n' "time $(date -u +%FT%TZ)" "tried $(xargs <<<"$1")" "before $(xargs <<<"$2")" "points $3" "reason ${reason#, }" \
		"outcome $4" >"$failure.new"
	replace "$failure"
	status
}

# go_back TRIED BEFORE POINTS
go_back() {
	local id entry set=() from to
	from=$(minor_of "$1") to=$(minor_of "$2")
	if [[ -n $from && -n $to && $from != "$to" ]]; then
		write_failure "$@" stayed
		echo "update: not going back, since that would cross a minor of Kubernetes" >&2
		write_health
		return 1
	fi
	for entry in $1; do [[ $2 == *" $entry "* ]] || set+=("$entry"); done
	# A generation that only lacks a layer differs in its settings, so the set is never empty.
	{ cat "$rejected" 2>/dev/null || true; echo "${set[*]}"; } >"$rejected.new"
	replace "$rejected"
	for id in $known; do staged[$id]=''; done
	for entry in $2; do id=${entry%%=*} && stage "${entry#*=}"; done
	write_failure "$@" returning
	commit
	systemctl reboot
}

# try judges the generation that has just booted.
try() {
	local tried before points reasons=boots
	tried=$(lineup staged) before=$(field "$healthy" lineup)
	echo "tried $(this_boot)" >>"$healthy" && sync "$healthy"
	mapfile -t points < <(field "$healthy" point)
	echo "judging $(xargs <<<"$tried") for up to $DEADLINE s, by: layers feed ${points[*]}"
	[ "$(field "$healthy" tried | sort -u | wc -l)" -gt "$most_boots" ] || reasons=$(await layers feed "${points[@]}")
	flock 9
	load
	if [ "$(lineup staged)" != "$tried" ]; then
		echo "an operator has staged another generation"
	elif [ -z "$reasons" ]; then
		echo "this generation is healthy"
		write_health
	else
		go_back "$tried" "$before" "$reasons"
	fi
}

# reconsider runs in the generation that the node has gone back to. If that fails in all the same points, the newer one was not to blame.
reconsider() {
	local points outcome=rejected
	read -ra points < <(field "$failure" points)
	[ "${points[*]}" = boots ] || [ "$(await "${points[@]}")" != "${points[*]}" ] || outcome=eligible
	flock 9
	[ "$outcome" = rejected ] || sed -i '$d' "$rejected"
	sed "s/^outcome .*/outcome $outcome/" "$failure" >"$failure.new"
	replace "$failure"
	status
}

# judge runs at each boot. It lets go of the updater's lock while it waits, so that an operator can look or go back.
judge() {
	[[ -e $healthy && $(field "$healthy" boot) != "$(this_boot)" ]] || return 0
	exec 8>"$trial_lock"
	flock 8
	flock --unlock 9
	if [ "$(field "$healthy" lineup)" != "$(lineup staged)" ]; then
		try
	elif [ "$(field "$failure" outcome)" = returning ]; then
		reconsider
	fi
}

# field FILE NAME prints the values of the lines that start with a name.
field() { sed -n "s/^$2 //p" "$1" 2>/dev/null || true; }

status() {
	local id
	for id in $known; do
		[ -z "${running[$id]}${staged[$id]}" ] || echo "$id: running ${running[$id]:-nothing}, after a reboot ${staged[$id]:-nothing}"
		if is_withdrawn "${staged[$id]}"; then echo "$id: ${staged[$id]} was withdrawn, and stays until its series has another version"; fi
	done
	[ "$channel" = stable ] || echo "channel: $channel"
	[ ! -e "$failure" ] || echo "last failure: $(field "$failure" time), $(field "$failure" tried):" \
		"$(field "$failure" reason); $(field "$failure" outcome)"
}

# json TEXT prints a string, or null for none. No text here has a control character.
json() {
	local text=${1//\\/\\\\}
	if [ -z "$text" ]; then printf null; else printf '"%s"' "${text//\"/\\\"}"; fi
}

json_of() { if "$@"; then printf true; else printf false; fi; }

status_as_json() {
	local id start name comma=
	printf '{"format": 1, "channel": %s, "serial": %s, "layers": [' "$(json "$channel")" "$serial"
	for id in $known; do
		[ -n "${running[$id]}${staged[$id]}" ] || continue
		start=${series[$id]#v}
		printf '%s{"name": "%s", "running": %s, "staged": %s, "series": %s, "runningWithdrawn": %s}' "$comma" "$id" \
			"$(json "${running[$id]}")" "$(json "${staged[$id]}")" "$(json "${start%.}")" "$(json_of is_withdrawn "${running[$id]}")"
		comma=', '
	done
	printf '], "rebootNeeded": %s, "onTrial": %s' "$(json_of test "$(lineup running)" != "$(lineup staged)")" "$(json_of on_trial)"
	if [ -e "$failure" ]; then
		comma=', "lastFailure": {'
		for name in time tried before reason outcome; do
			printf '%s"%s": %s' "$comma" "$name" "$(json "$(field "$failure" "$name")")"
			comma=', '
		done
		echo '}}'
	else
		echo ', "lastFailure": null}'
	fi
}

# The judge holds this lock until it has decided.
trial_lock=/run/imgctl-trial.lock
on_trial() { [ -e "$trial_lock" ] && ! flock --nonblock --shared "$trial_lock" true; }

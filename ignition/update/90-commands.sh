usage() {
	cat >&2 <<-'END'
		usage: update                   fetch the newest release in each layer's series, as the timer does
		       update status [--json]   show which versions run, which will after a reboot, why the node last went back,
		                                and the settings that were edited here
		       update back ID           drop the newer version of a layer that is staged, else stage the one before;
		                                with updateSettings, do that for all layers and the settings, and take no ID
		       update follow ID SERIES  move a layer to another series, such as 1.35 or any, and stage its newest release
		       update channel NAME      follow another channel, and stage its newest releases
		       update exec ID PROGRAM   run a program of the staged version, such as kubeadm
	END
	exit 2
}

choose() {
	id=$1
	[[ " $(present) " == *" $id "* ]] || fail "there is no layer $id; this node has: $(present)"
}

outside_trial() { ! on_trial || fail "this boot is still being judged; wait, or see \`journalctl -u imgctl-judge\`"; }

[ "$EUID" = 0 ] || fail "run it as root"
# SETTINGS is the layer of the node's settings. TOGETHER has the layers that share its series, and MASKS the OS's extensions that are off.
# DEADLINE, with rollBack, has the seconds in which a new generation must be healthy.
SETTINGS='' TOGETHER='' MASKS='' DEADLINE=''
# shellcheck source=/dev/null
source /etc/imgctl/update.conf
exec 9>/run/imgctl-update.lock
flock 9
load_ledger
load

case "${1-} $#" in
" 0") if on_trial; then reaches_feed; else begin; fetch_all; fi ;;
"status 1") status; [ -z "$SETTINGS" ] || bash /etc/imgctl/settings edited ;;
"status 2") [ "$2" = --json ] || usage; status_as_json ;;
"back 1") [ -n "$SETTINGS" ] || usage; begin; back ;;
"back 2") choose "$2"; begin; back ;;
"follow 3") choose "$2"; outside_trial; begin; follow "$3" ;;
"channel 2") outside_trial; begin; change_channel "$2" ;;
"judge 1") [ -n "$DEADLINE" ] || usage; judge ;;
"exec "[12]) usage ;;
"exec "*) choose "$2"; with_image "${staged[$id]}" run_program "${@:3}" ;;
*) usage ;;
esac

# shellcheck shell=busybox
# The network that Ignition fetches through. As on Flatcar, it has no bonds and no VLANs.

# set_address takes the fields of the kernel's ip=, in which % stands for each colon of an IPv6 address.
set_address() {
	IFS=: read -r address _ gateway length _ _ _ first_server second_server
	plain() { echo "$1" | tr % :; }
	# An ip= that names no card is for all of them.
	for card in /sys/class/net/eth*; do
		ip link set "${card##*/}" up
		/usr/bin/ip address add "$(plain "$address")/$length" dev "${card##*/}" nodad
	done
	[ -z "$gateway" ] || ip route add default via "$(plain "$gateway")" dev eth0
	for server in $first_server $second_server; do echo "nameserver $(plain "$server")"; done >/etc/resolv.conf
}

start_network() {
	/usr/bin/modprobe virtio_net
	ip link set lo up
	if [ -n "$(argument ip)" ]; then
		argument ip | sed -E ':again; s/(\[[^]:]*):/\1%/; t again; s/[][]//g' | set_address
	# A baked disk must also boot with no network at all.
	elif ip link set eth0 up; then
		udhcpc -i eth0 -s /lease -q -n -t 5 -T 1 || true
	fi
}

stop_network() {
	for card in /sys/class/net/eth*; do
		[ -e "$card" ] || continue
		ip address flush dev "${card##*/}"
		ip link set "${card##*/}" down
	done
}

{{template "head" .}}
: "${GOVC_URL:?set it, and the other variables of govc}" "${GOVC_NETWORK:?set it to a network}"
machine=${MACHINE:-$name-1}

if [ -z "$(govc find / -type m -name "$name")" ]; then
	govc import.ova -name "$name" -net "$GOVC_NETWORK" "$disk"
	govc vm.markastemplate "$name"
fi
govc vm.clone -vm "$name" -on=false ${MAC:+-net "$GOVC_NETWORK" -net.adapter vmxnet3 -net.address "$MAC"} "$machine"

# The user-data may hold secrets, so it stays off the command line.
encoded=$(mktemp)
trap 'rm -f "$encoded"' EXIT
gzip -cn <"$user_data" | base64 | tr -d '\n' >"$encoded"
govc vm.change -vm "$machine" -f "guestinfo.ignition.config.data=$encoded" -e guestinfo.ignition.config.data.encoding=gz+base64
govc vm.power -on "$machine"

{{template "head" .}}
: "${FLAVOR:?set it to a flavor}" "${NETWORK:?set it to a network}"

openstack image create --disk-format qcow2 --container-format bare --file "$disk" \
	--property hw_architecture={{.Arch.Uname}}{{if .ARM}} --property hw_firmware_type=uefi{{end}} "$name"
openstack server create --image "$name" --flavor "$FLAVOR" --network "$NETWORK" --user-data "$user_data" "$name"

{{template "head" .}}
# Run this on the Proxmox host. The storage in SNIPPETS must allow the content "snippets".
: "${TEMPLATE_ID:?set it to a free ID, or to that of the template from an earlier run}" "${VM_ID:?set it to a free ID}"
: "${STORAGE:=local-lvm}" "${SNIPPETS:=local}" "${BRIDGE:=vmbr0}"

if ! qm config "$TEMPLATE_ID" 2>/dev/null | grep -qx "name: $name"; then
	qm create "$TEMPLATE_ID" --name "$name" --ostype l26 --cpu host --cores 2 --memory 4096 --net0 "virtio,bridge=$BRIDGE" \
{{- if .ARM}}
		--arch aarch64 --bios ovmf --efidisk0 "$STORAGE:1" \
{{- end}}
		--scsihw virtio-scsi-pci --scsi0 "$STORAGE:0,import-from=$(realpath "$disk")" --boot order=scsi0 --scsi1 "$STORAGE:cloudinit"
	qm template "$TEMPLATE_ID"
fi
qm clone "$TEMPLATE_ID" "$VM_ID" --name "${MACHINE:-$name-$VM_ID}"

# Proxmox puts this file on the drive "cidata" as user-data, where Ignition finds it.
snippet=$SNIPPETS:snippets/imgctl-$VM_ID.ign
path=$(pvesm path "$snippet")
install -D -m 600 "$user_data" "$path"
qm set "$VM_ID" --cicustom "user=$snippet" --ipconfig0 ip=dhcp ${MAC:+--net0 "virtio=$MAC,bridge=$BRIDGE"}
qm start "$VM_ID"

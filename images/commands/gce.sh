{{template "head" .}}
: "${BUCKET:?set it to a Cloud Storage bucket}" "${ZONE:?set it to a zone}"

gcloud storage cp "$disk" "gs://$BUCKET/$name.tar.gz"
gcloud compute images create "$name" --source-uri "gs://$BUCKET/$name.tar.gz" --architecture {{if .ARM}}ARM64{{else}}X86_64{{end}} \
	--guest-os-features VIRTIO_SCSI_MULTIQUEUE,UEFI_COMPATIBLE,GVNIC
gcloud compute instances create "$name" --image "$name" --zone "$ZONE" --machine-type "${TYPE:-{{if .ARM}}t2a{{else}}e2{{end}}-standard-2}" \
	--metadata-from-file "user-data=$user_data"

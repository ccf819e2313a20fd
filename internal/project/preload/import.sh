#!/bin/bash
# import DIR gives containerd those of the container images in DIR that it lacks, and pins them, so that kubelet never removes them.
set -euo pipefail

pinned=io.cri-containerd.pinned
ours=imgctl.preloaded
images() { ctr --namespace k8s.io images "$@"; }

declare -A has
listing=$(images list "labels.\"$ours\"==true" | tail -n +2)
while read -r name _ digest _; do [ -z "$name" ] || has[$name]=$digest; done <<<"$listing"

status=0
while read -r name digest folder; do
	if [ "${has[$name]-}" != "$digest" ]; then
		echo "importing $name"
		# The label comes last, so an import that was cut off is repeated.
		tar --create --directory "$1/$folder" oci-layout index.json blobs | images import - >/dev/null &&
			images label "$name" "$pinned=pinned" "$ours=true" >/dev/null </dev/null || status=1
	fi
	unset 'has[$name]'
done <"$1/images"

# What an earlier version of the layer had is left to kubelet.
for name in "${!has[@]}"; do images label "$name" "$pinned=" "$ours=" >/dev/null; done
exit "$status"

#!/bin/bash
# Writes the variables through which units find the proxy. The node's settings and its secret are kept apart until here.
set -euo pipefail
umask 077

# shellcheck source=/dev/null
source /etc/imgctl/proxy.conf
login=$(cat /etc/imgctl/proxy-credentials 2>/dev/null || true)
cluster=$(cat /etc/imgctl/proxy-exempt 2>/dev/null || true)

# Go's programs read either case, and curl only the lower one for http.
variable() { [ -z "$2" ] || printf '%s=%s\n' "$1" "$2" "${1^^}" "$2"; }

mkdir -p /run/imgctl
{
	variable http_proxy "${HTTP/:\/\//"://${login:+$login@}"}"
	variable https_proxy "${HTTPS/:\/\//"://${login:+$login@}"}"
	variable no_proxy "$EXEMPT${cluster:+,$cluster}"
} >/run/imgctl/proxy.env

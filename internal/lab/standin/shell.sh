#!/usr/libexec/bash
# This is sh in the stand-in for upstream's busybox. Specs expect the messages of busybox's shell, and that a variable
# with a name such as data-1 reaches a command. Debian's busybox drops such variables, so bash runs where there is one.
mapfile -d '' environment < /proc/self/environ
for variable in "${environment[@]}"; do
	case ${variable%%=*} in
	[0-9]* | *[!A-Za-z0-9_]*) exec -a "$0" /usr/libexec/bash "$@" ;;
	esac
done
exec -a "$0" /usr/bin/busybox "$@"

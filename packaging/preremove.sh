#!/bin/sh
# The user and /var/lib/clbatch stay: the files there are not the package's.
set -e
case "$1" in
remove | 0) # as dpkg and rpm say that this is no upgrade
	if [ -d /run/systemd/system ]; then
		systemctl stop clbatch.service clbatch-agent.service
	fi
	systemctl disable clbatch.service clbatch-agent.service || true
	;;
esac

#!/bin/sh
set -e
systemd-sysusers clbatch.conf
systemd-tmpfiles --create clbatch.conf
if [ -d /run/systemd/system ]; then
	systemctl daemon-reload
	# An upgrade restarts what was running. A config that no longer works must not fail it.
	systemctl try-restart clbatch.service clbatch-agent.service || true
fi

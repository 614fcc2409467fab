#!/bin/sh
# Checks the units with systemd-analyze, and the file that makes their user.
set -eu
cd "$(dirname "$0")/.."
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# The check wants each command to exist, and clbatch need not be installed.
for unit in configs/*.service; do
	sed -E 's,^ExecStart=clbatch ,ExecStart=/bin/true ,' "$unit" >"$scratch/${unit##*/}"
done
# A misspelt key is only a warning to it, so any output is a failure.
if ! said=$(systemd-analyze verify --man=no "$scratch"/*.service 2>&1) || [ -n "$said" ]; then
	echo "$said" >&2
	exit 1
fi
mkdir "$scratch/etc"
systemd-sysusers --root="$scratch" --dry-run - <packaging/sysusers.conf >/dev/null 2>"$scratch/said" || { cat "$scratch/said" >&2; exit 1; }
echo "verified:" configs/*.service

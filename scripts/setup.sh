#!/bin/sh
# Installs what one purpose needs and this Debian or Ubuntu machine lacks, and says so first.
set -eu

opencl="ocl-icd-libopencl1 pocl-opencl-icd"
python="python3-numpy python3-pil python3-tifffile"
case "${1:-}" in
opencl)
	echo "No OpenCL device was found. PoCL will run the kernels on the CPU."
	packages=$opencl
	;;
test)
	packages="$opencl $python oclgrind gcc libc6-dev"
	command -v chromium >/dev/null || packages="$packages chromium"
	;;
bench) packages="python3-numpy python3-pyopencl" ;;
lint)
	packages="$python python3-pyopencl flake8 mypy shellcheck systemd"
	command -v npx >/dev/null || packages="$packages npm"
	;;
ci) packages="make iproute2" ;;
*)
	echo "usage: $0 opencl|test|bench|lint|ci" >&2
	exit 2
	;;
esac

if ! command -v apt-get >/dev/null; then
	echo "This is not Debian or Ubuntu. If the next step fails, install your system's: $packages"
	exit 0
fi
missing=
for package in $packages; do
	dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' || missing="$missing $package"
done
[ -n "$missing" ] || exit 0

echo "Installing with apt-get:$missing"
as_root=
[ "$(id -u)" = 0 ] || as_root=sudo
$as_root apt-get update -qq
# shellcheck disable=SC2086 # a list of names
$as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing

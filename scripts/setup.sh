#!/bin/sh
# Installs what one purpose needs and this Debian or Ubuntu machine lacks, and says so first.
set -eu
cd "$(dirname "$0")/.."

as_root() {
	if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

debian_packages() {
	if ! command -v apt-get >/dev/null; then
		echo "This is not Debian or Ubuntu. If the next step fails, install your system's: $*"
		return
	fi
	missing=
	for package in "$@"; do
		dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' || missing="$missing $package"
	done
	[ -n "$missing" ] || return 0

	echo "Installing with apt-get:$missing"
	as_root apt-get update -qq
	# shellcheck disable=SC2086 # a list of names
	as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing
}

# once NAME WHAT COMMAND... has the command fill $folder, which all checkouts share, unless that is done.
once() {
	folder="${XDG_CACHE_HOME:-$HOME/.cache}/clbatch-tests/$1"
	mkdir -p "$(dirname "$folder")"
	exec 9>"$folder.lock"
	flock 9
	[ ! -e "$folder/ready" ] || return 0

	echo "Installing $2 for the tests into $folder"
	rm -rf "$folder"
	shift 2
	"$@"
	touch "$folder/ready"
}

conda=$(command -v micromamba || command -v mamba || command -v conda || true)

conda_packages() {
	if [ -z "$conda" ]; then
		echo "$* comes from conda-forge: put micromamba, mamba or conda on the PATH." >&2
		exit 1
	fi
	"$conda" create --yes --quiet --prefix "$folder" --override-channels --channel conda-forge "$@"
}

# The tests need newer Python libraries than Debian has. internal/testkit/python names the folder in the same way.
test_python() {
	list=internal/testkit/python/requirements.txt
	once "python-$(sha256sum "$list" | cut -c 1-12)" "Python libraries" install_python
}

install_python() {
	if [ -n "$conda" ]; then
		# There, "astropy" also brings its optional dependencies.
		# shellcheck disable=SC2046 # a list of names
		conda_packages python=3.12 $(sed 's/^astropy$/astropy-base/' "$list")
	else
		debian_packages python3-venv
		python3 -m venv "$folder"
		"$folder/bin/python" -m pip install --quiet --requirement "$list"
	fi
}

# Debian 12's rusticl is too old. So Debian 13's is unpacked, with all that it needs, from the mirror that apt uses.
install_rusticl() {
	debian_mirror() {
		# shellcheck disable=SC2016 # apt fills it in
		apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | head -n 1
	}
	[ -n "$(debian_mirror)" ] || as_root apt-get update -qq
	mirror=$(debian_mirror)
	if [ -z "$mirror" ]; then
		echo "rusticl comes from Debian 13, and apt has no mirror of Debian among its sources." >&2
		exit 1
	fi
	apt="$folder/apt"
	mkdir -p "$apt/lists/partial" "$apt/archives/partial"
	: >"$apt/status"
	echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror trixie main" >"$apt/sources.list"
	private_apt() {
		apt-get -qq -o Dir::Etc::SourceList="$apt/sources.list" -o Dir::Etc::SourceParts=- -o Dir::State="$apt" \
			-o Dir::State::Lists="$apt/lists" -o Dir::State::Status="$apt/status" -o Dir::Cache="$apt" \
			-o APT::Sandbox::User="$(id -un)" -o Debug::NoLocking=true "$@"
	}
	private_apt update --error-on=any
	private_apt install --download-only --no-install-recommends mesa-opencl-icd
	for package in "$apt"/archives/*.deb; do
		dpkg-deb --extract "$package" "$folder"
	done
	rm -rf "$apt"
	ln -s . "$folder/usr/lib/lib" # it looks for clang's headers there, and else at the system's path
}

opencl_packages() {
	debian_packages ocl-icd-libopencl1 pocl-opencl-icd "$@"
}

case "${1:-}" in
opencl)
	echo "No OpenCL device was found. PoCL will run the kernels on the CPU."
	opencl_packages
	;;
test)
	opencl_packages oclgrind gcc libc6-dev
	command -v chromium >/dev/null || debian_packages chromium
	test_python
	;;
drivers)
	# rusticl looks for libclc at the system's path.
	debian_packages ocl-icd-libopencl1 libclc-15
	once intel "Intel's CPU runtime" conda_packages intel-opencl-rt
	once pocl6 "PoCL 6" conda_packages pocl-cpu=6.0
	once pocl7 "PoCL 7" conda_packages pocl-cpu=7.1
	once rusticl "Mesa's rusticl" install_rusticl
	;;
python) test_python ;;
bench) debian_packages python3-numpy python3-pyopencl python3-dask python3-h5py python3-hdf5plugin bitshuffle ;;
package) debian_packages python3-wheel ;;
lint)
	debian_packages python3-numpy python3-pyopencl python3-tomli-w flake8 mypy shellcheck systemd
	command -v npx >/dev/null || debian_packages npm
	;;
ci) debian_packages make iproute2 ;;
*)
	echo "usage: $0 opencl|test|drivers|python|bench|package|lint|ci" >&2
	exit 2
	;;
esac

#!/bin/sh
# Runs the examples and the kernel tests on the drivers that "setup.sh drivers" installs.
# usage: test-drivers.sh intel|pocl6|pocl7|rusticl [flags of go test]
set -eu
cd "$(dirname "$0")/.."

driver=$1
shift
installed="${XDG_CACHE_HOME:-$HOME/.cache}/clbatch-tests/$driver"
built="$PWD/build/test/$driver"
mkdir -p "$built"

build() {
	CGO_ENABLED=0 go build -buildvcs=false -ldflags="-s -w $1" -o "$built/clbatch" ./cmd/clbatch
}

case "$driver" in
intel)
	icd=intel-ocl-cpu.icd
	build ""
	;;
pocl6 | pocl7)
	icd=pocl.icd
	build ""
	;;
rusticl)
	icd=rusticl.icd
	# It needs a later C library than the system may have, so this binary runs on the one that came with it.
	libraries="$installed/usr/lib/x86_64-linux-gnu"
	build "-I '$libraries/ld-linux-x86-64.so.2'"
	ln -sfn "$libraries" "$built/rusticl-libraries"
	# shellcheck disable=SC2016 # the dynamic linker fills in each program's folder, so no other finds them
	export LD_LIBRARY_PATH='$ORIGIN/rusticl-libraries'
	# As a GPU, it takes clbatch down the path of AMD's and Intel's cards.
	export RUSTICL_ENABLE=llvmpipe RUSTICL_DEVICE_TYPE=gpu RUSTICL_FEATURES=fp64
	;;
*)
	echo "usage: $0 intel|pocl6|pocl7|rusticl [flags of go test]" >&2
	exit 2
	;;
esac

mkdir -p "$built/vendors"
cp "$installed/etc/OpenCL/vendors/$icd" "$built/vendors"
export OCL_ICD_VENDORS="$built/vendors" OCL_ICD_FILENAMES='' CLBATCH_TEST_GPU=1 CLBATCH_TEST_BINARY="$built/clbatch"
"$CLBATCH_TEST_BINARY" devices

# The other tests are about files, commands and the scheduler, need PoCL, or write too far for a CPU to contain.
kernels='Scripts/^(argument|step|split)_'
kernels="$kernels|ABadKernel|FilesOfEverySize|ManySmallTasks|PooledBuffers|StepsKeepTheirOrder|SweepOverOffsets|FarFromTheStart"
kernels="$kernels|BuildCache|BuildError|EachDefine|Printf|CastAwayConst|ProgramScope|AwkwardLaunch|OneKernelRuns|TemporariesRunOnly"
status=0
# The example that is killed ten times is sized for a real GPU.
go test -count=1 -timeout 20m -skip TenKills ./examples "$@" || status=1
go test -count=1 -timeout 20m -run "$kernels" ./tests "$@" || status=1
exit "$status"

# demo, test, test-drivers and bench install the packages that they lack, and say so first.

BENCH_FLAGS ?=

.PHONY: build demo test test-drivers race lint soak bench bench-bundle package clean

build:
	CGO_ENABLED=0 go build -o build/ ./cmd/clbatch

demo: build
	@build/clbatch devices >/dev/null 2>&1 || scripts/setup.sh opencl
	build/clbatch run --force examples/mandelbrot/config.toml
	build/clbatch status -c examples/mandelbrot/config.toml
	build/clbatch report -c examples/mandelbrot/config.toml --html build/demo.html
	@echo "Now open examples/mandelbrot/results/draw/mandelbrot.png, and build/demo.html for each device's timeline"

# -count=1, as Go's cache cannot see that the binary under test has changed.
# The tests of all packages share one binary in build/test.
test:
	@scripts/setup.sh test
	go test -count=1 -timeout 30m ./...

# Intel's CPU runtime, later versions of PoCL and Mesa's rusticl. It needs Debian 12 on amd64, and micromamba, mamba or conda.
test-drivers:
	@scripts/setup.sh drivers
	scripts/test-drivers.sh intel
	scripts/test-drivers.sh pocl6
	scripts/test-drivers.sh pocl7
	scripts/test-drivers.sh rusticl

race:
	@scripts/setup.sh test
	go test -count=1 -timeout 40m -race ./...

lint:
	@scripts/setup.sh lint
	scripts/lint.sh

soak:
	@scripts/setup.sh test
	go test -count=1 -timeout 30m -tags soak -run Soak -v ./tests

bench: bench-bundle
	@scripts/setup.sh bench
	@build/clbatch devices >/dev/null 2>&1 || scripts/setup.sh opencl
	build/bench -clbatch build/clbatch -python /usr/bin/python3 $(BENCH_FLAGS)

# build/bench and build/clbatch are all that a machine with no Go needs.
bench-bundle: build
	CGO_ENABLED=0 go build -o build/ ./bench

package:
	@scripts/setup.sh package
	packaging/build.sh

clean:
	rm -rf build dist

# A front for CMake. Each target first installs what it needs, unless INSTALL=no.
PREFIX ?= /usr/local
INSTALL ?= yes
CMAKE_FLAGS ?=
FUZZ_SECONDS ?= 1200
# With yes, the tests run on the wheel's own files, and the profiler is built no second time.
WHEEL ?= no

need = $(if $(filter no,$(INSTALL)),@:,@scripts/install-dependencies $(1))
on_wheel = $(filter yes,$(WHEEL))
configure = @cmake -S . -B build -G Ninja --log-level=WARNING -DTALLYMEM_FROM_WHEEL=OFF $(if $(CUDA_HEADERS),-DCUDA_HEADERS="$(CUDA_HEADERS)") $(CMAKE_FLAGS)

.PHONY: all demo install dist everything test test-install python sycl lint sanitize fuzz benchmark clean
.NOTPARALLEL:

all:
	$(call need,build)
	$(configure)
	@cmake --build build --target src/all examples/all

demo: all
	@echo
	@scripts/demo build

install: all
	@cmake --install build --prefix "$(patsubst ~/%,$(HOME)/%,$(PREFIX))"

dist:
	INSTALL=$(INSTALL) scripts/dist build

build/dist/adopted: $(if $(on_wheel),$(shell git ls-files src cmake include python tests/tools CMakeLists.txt pyproject.toml))
	$(call need,wheel)
	INSTALL=$(INSTALL) scripts/adopt-wheel build $(CMAKE_FLAGS)
	@touch $@

everything: $(if $(on_wheel),build/dist/adopted)
	$(call need,build)
	$(call need,test)
	$(configure) -DTALLYMEM_TESTS=ON $(if $(on_wheel),-DTALLYMEM_FROM_WHEEL=ON)
	@cmake --build build

test: everything
	$(if $(on_wheel),build/venv/bin/pytest tests/install -k 'test_contents or virtual_environment',build/tests/unit/unit_tests --gtest_brief=1)
	build/venv/bin/pytest

test-install: everything dist
	build/venv/bin/pytest tests/install
	INSTALL=$(INSTALL) scripts/glibc-suite build 2.28

python: everything
	INSTALL=$(INSTALL) scripts/python-suite build

sycl: everything
	INSTALL=$(INSTALL) scripts/sycl-suite build

lint: everything
	$(call need,lint)
	scripts/lint build

sanitize: everything
	$(call need,fuzz)
	CUDA_HEADERS="$(CUDA_HEADERS)" scripts/sanitized-suite build

fuzz: everything
	$(call need,fuzz)
	CUDA_HEADERS="$(CUDA_HEADERS)" scripts/fuzz build $(FUZZ_SECONDS)

benchmark: everything
	benchmarks/overhead.py build
	benchmarks/replay.py build
	benchmarks/soak.py build
	build/venv/bin/python benchmarks/page.py build
	benchmarks/host.py build $(if $(LOOP),--loop "$(LOOP)",--only programs)
	benchmarks/python.py build
	benchmarks/scan.py build
	if [ -e /dev/nvidiactl ]; then build/benchmarks/library_costs --benchmark_repetitions=9 --benchmark_enable_random_interleaving --benchmark_display_aggregates_only; fi
	if [ -e /dev/nvidiactl ]; then build/benchmarks/fft_sizes --benchmark_counters_tabular; fi
	if [ -e /dev/nvidiactl ]; then for ranks in 1 2 4; do mpirun -n $$ranks build/benchmarks/fft_ranks; done; fi

clean:
	rm -rf build

# `make demo` and `make test` set themselves up. Only `make firmware` needs the cross-compiler.
PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
READY := $(VENV)/ready
PYTEST := $(BIN)/python -m pytest --numprocesses=auto --maxprocesses=8
# Those that need no C compiler, cross-compiler, browser or ssh server.
NEED_TOOLS := $(addprefix tests/,board/% firmware/% numeric/% wide/test_routines.py simulator/% profiler/test_page.py)
QUICK_TESTS = $(filter-out $(NEED_TOOLS),$(sort $(shell find tests -name 'test_*.py')))

.PHONY: demo test test-all quick-test list-quick-tests lint toolchain firmware check-firmware build-firmware

demo: $(READY)
	$(BIN)/python examples/hot_plate.py
	$(BIN)/python examples/mandelbrot.py
	$(BIN)/python examples/matrix_product.py

test: $(READY)
	$(PYTEST) -m 'not slow' $(PYTEST_FLAGS)

test-all: $(READY)
	$(PYTEST) $(PYTEST_FLAGS)

quick-test: $(READY)
	$(PYTEST) -q $(QUICK_TESTS) $(PYTEST_FLAGS)

list-quick-tests:
	@printf '%s\n' $(QUICK_TESTS)

lint: $(READY)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache --no-logo

toolchain:
	device_runtime/toolchain.sh

firmware: build-firmware
	cp device_runtime/build/firmware.elf epy/firmware/firmware.elf
	chmod -x epy/firmware/firmware.elf

check-firmware: build-firmware
	cmp device_runtime/build/firmware.elf epy/firmware/firmware.elf

build-firmware: $(READY)
	tools=$$(device_runtime/toolchain.sh) && PATH="$$tools:$$PATH" $(MAKE) -C device_runtime PYTHON=../$(BIN)/python

$(READY): pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable '.[dev]'
	touch $@

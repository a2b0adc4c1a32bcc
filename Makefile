# `make demo` and `make test` set themselves up. Only `make firmware` needs the cross-compiler.
PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
READY := $(VENV)/ready

.PHONY: demo test lint toolchain firmware check-firmware build-firmware

demo: $(READY)
	$(BIN)/python examples/mandelbrot.py
	$(BIN)/python examples/matrix_product.py

test: $(READY)
	$(BIN)/python -m pytest --numprocesses=auto --maxprocesses=8 $(PYTEST_FLAGS)

lint: $(READY)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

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

PYTHON ?= python3
VENV ?= .venv
export PATH := $(abspath $(VENV))/bin:$(PATH)

.PHONY: run test test-long test-gpu gpu-kit lint bench bench-gpu docs clean

run: $(VENV)/installed-cpu
	xdsl-opt -p lower-nv-to-cuda -t cuda examples/quantize.mlir
	python examples/quantize.py

test: $(VENV)/installed-dev
	pytest -n auto
	lit -sv tests/filecheck

# PART=2/8 runs the second of eight fixed parts.
test-long: $(VENV)/installed-dev
	pytest -n auto --long $(or $(PART),1/1)

test-gpu: $(VENV)/installed-dev
	pytest -m gpu

# For a GPU machine that is offline; see docs/gpu.md.
gpu-kit: $(VENV)/installed-dev
	python scripts/gpu_kit/build.py dist/gpu-kit

lint: $(VENV)/installed-dev
	ruff check .
	ruff format --check .
	basedpyright --pythonpath $(VENV)/bin/python

bench: $(VENV)/installed-bench
	python -m benchmarks

bench-gpu: $(VENV)/installed-bench-gpu
	python -m benchmarks gpu

docs: $(VENV)/installed-dev
	python scripts/reference.py > docs/reference.md
	python scripts/upstream_ops.py

clean:
	rm -rf $(VENV) build *.egg-info

# One stamp for each extra, so that a target installs only what it needs.
$(VENV)/installed-%: pyproject.toml
	test -x $(VENV)/bin/pip || $(PYTHON) -m venv $(VENV)
	$(VENV)/bin/pip install --quiet --disable-pip-version-check --editable '.[$*]'
	touch $@

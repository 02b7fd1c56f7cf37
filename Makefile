PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready

.PHONY: demo test install-check docs lint bench peers gpu-check lock

demo: $(READY)
	$(BIN)/edgewise example demo
	$(BIN)/edgewise train --nodes demo/users.csv --edges demo/follows.csv --target plan \
		--out demo/run --overwrite

# Passive, or the workers' idle threads would spin on each other's cores.
test: lint
	OMP_WAIT_POLICY=passive $(BIN)/pytest -q -n auto --maxprocesses 8

install-check: $(READY)
	tests/install.sh

docs: $(READY)
	$(BIN)/mkdocs build

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# For example: make bench ARGS="--only layer/gat"
bench: $(READY)
	$(BIN)/python -m benchmarks $(ARGS)

# Each in an environment of its own. DGL needs an older torch.
peers:
	micromamba create -y -p .peers/dgl -c conda-forge python=3.11 dgl=2.3 'pytorch=*=cpu*' 'torchdata<0.9'
	micromamba create -y -p .peers/pyg-lib -c conda-forge python=3.11 pyg-lib pytorch_geometric \
		pytorch_sparse 'pytorch=*=cpu*'
	$(PYTHON) -m venv .peers/chemprop
	.peers/chemprop/bin/pip install --quiet torch==2.13.0 chemprop

# Uses the Python that is there, with its own CUDA build of torch, and installs nothing. The kernels
# and layers come first, as they need no more than torch, Triton, Numba, SciPy, PyG and the test tools.
CORE_TESTS := tests/kernels tests/ops tests/graph tests/nn tests/models
gpu-check:
	$(PYTHON) -c "import torch; assert torch.cuda.is_available(), 'no GPU is visible'"
	$(PYTHON) -m tests.side_by_side $(CORE_TESTS)
	if $(PYTHON) -c "import duckdb, jinja2, matplotlib, mkdocs, pandas, pooch, rdkit, rich, safetensors, sklearn, typer"; \
	then $(PYTHON) -m tests.side_by_side tests $(addprefix --ignore=,$(CORE_TESTS)); \
	else echo "The tests of data, tasks and commands are left out, for want of that package."; fi
	PYTHONPATH=src $(PYTHON) -m benchmarks --device cuda $(ARGS)

lock:
	echo torch==2.13.0 | $(BIN)/uv pip compile pyproject.toml --extra dev --constraint /dev/stdin \
		--universal --python-version 3.11 --no-header --no-annotate --quiet -o requirements.lock

# The lock is a list of constraints, so a CPU build of torch does not bring CUDA's libraries.
$(READY): pyproject.toml requirements.lock
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint requirements.lock --editable '.[dev]'
	touch $@

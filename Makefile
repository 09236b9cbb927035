PYTHON ?= $(if $(filter Windows_NT,$(OS)),python,python3)
SCRIPTS := $(if $(filter Windows_NT,$(OS)),Scripts,bin)
BIN := .venv/$(SCRIPTS)

.PHONY: install test system lint generated zoo lowest wheel demo bench claims

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

test: install
	$(BIN)/pytest --numprocesses 2 --dist worksteal -m 'not system and not onnx'

system: install
	$(BIN)/pytest --numprocesses 2 --dist worksteal -m 'system or onnx'

lint: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python tools/check_names.py

generated: install
	$(BIN)/python -m tests.settings.test_keywords
	$(BIN)/python -m tests.docs.test_reference
	$(BIN)/python -m tests.docs.test_claims

# timm needs torchvision, which needs a newer torch than the pinned one: so an environment of its own.
.venv-zoo/installed: pyproject.toml
	$(PYTHON) -m venv .venv-zoo
	.venv-zoo/$(SCRIPTS)/pip install --quiet --no-compile torch==2.14.1 torchvision==0.29.1 --editable '.[zoo]' pytest hypothesis
	touch $@

zoo: .venv-zoo/installed
	.venv-zoo/$(SCRIPTS)/pytest tests/zoo

# The tests on the oldest release of every dependency that pyproject.toml admits: with the extra onnx, and then
# with the older torch that all else accepts.
lowest: install
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .venv-lowest
	$(BIN)/uv pip compile --quiet --python .venv-lowest --resolution lowest-direct pyproject.toml \
		--extra onnx --extra ray --extra slurm --extra tensorboard --output-file .venv-lowest/lowest.txt
	$(BIN)/uv pip install --quiet --python .venv-lowest --compile-bytecode --constraint .venv-lowest/lowest.txt --editable '.[dev]'
	.venv-lowest/$(SCRIPTS)/pytest -m onnx
	$(BIN)/uv pip install --quiet --python .venv-lowest --resolution lowest-direct --reinstall-package torch \
		--upgrade-package torch --requirements pyproject.toml
	.venv-lowest/$(SCRIPTS)/pytest -m 'not onnx' --numprocesses 2 --dist worksteal

wheel: install
	$(BIN)/pip wheel --quiet --no-deps --wheel-dir dist .
	PYTHON=$(PYTHON) .ci/try-install dist/recombine-*.whl

demo: install
	$(BIN)/recombine compare sprites --seeds 1 --image-size 32 --max-rows 12000 --steps 300 --models monolithic,separate,ain,factored --out runs/demo

bench: install
	$(BIN)/python -m benchmarks $(BENCH)

SIZE ?= quick
claims: install
	$(BIN)/python -m benchmarks.claims --size $(SIZE)

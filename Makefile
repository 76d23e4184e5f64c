PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready

.PHONY: demo test lint constraints

demo: $(READY)
	$(BIN)/second-key demo

test: $(READY)
	$(BIN)/pytest -n 3 -q

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install -q -c constraints.txt uv
	$(BIN)/uv pip install -q --python $(BIN)/python --compile-bytecode -c constraints.txt -e '.[dev]'
	touch $@

constraints: $(READY)
	echo uv | $(BIN)/uv pip compile -q pyproject.toml - --all-extras --universal --python-version 3.11 \
		--no-header --no-annotate -o constraints.txt

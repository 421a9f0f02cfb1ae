# Each target sets up what it needs in $(VENV). Python 3.11 or later is the only prerequisite.
PYTHON ?= $(firstword $(foreach name,python3 python3.13 python3.12 python3.11,\
	$(shell $(name) -c 'import sys; sys.version_info >= (3, 11) and print(sys.executable)' 2>/dev/null)))
VENV ?= .venv
TEST_DATA_DIR ?= ../shared
PDF ?= $(TEST_DATA_DIR)/regulations/eu-ai-act-2024-1689-en.pdf

BIN := $(VENV)/bin
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python --no-deps --compile-bytecode
COMPILE := $(BIN)/uv pip compile pyproject.toml --quiet --universal --python-version 3.11 \
	--generate-hashes --no-annotate --custom-compile-command "make lock" $(ARGS)

.PHONY: help test lint demo bench soak lock setup

help: ## List the targets
	@sed -n 's/^\([a-z]*\):.*## /make \1: /p' Makefile

test: $(VENV)/.dev ## Run the quick tests, which download no model. ARGS go to pytest.
	$(BIN)/pytest -q -n auto --dist worksteal $(ARGS)

lint: $(VENV)/.dev ## Check style, types and the direction of imports
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

demo: $(VENV)/.local ## Take the tour on the embedded model, with no API key
	$(BIN)/safeeval demo $(ARGS)

bench: $(VENV)/.dev ## Measure every target, on Linux. PDF names a long law, and PEERS the peers' folder.
	@status=0; \
	$(BIN)/python -m benchmarks.throughput $(if $(PEERS),--peers "$(PEERS)") || status=1; \
	for name in endpoints reaction history console alerts traffic; do \
		$(BIN)/python -m benchmarks.$$name || status=1; \
	done; \
	if [ -f "$(PDF)" ]; then $(BIN)/python -m benchmarks.reading "$(PDF)" || status=1; \
	else echo "Reading was not measured: there is no $(PDF). Run: make bench PDF=FILE"; fi; \
	exit $$status

soak: $(VENV)/.dev ## Kill the daemon 200 times on each database, among other faults. It needs Postgres.
	SOAK_KILLS=200 $(BIN)/pytest -q -n auto -m slow \
		tests/end_to_end/faults/test_soak.py tests/end_to_end/faults/test_any_history.py $(ARGS)

lock: $(VENV)/.dev ## Pin pyproject.toml in requirements/. ARGS=--upgrade moves the pins on.
	$(COMPILE) --all-extras -o requirements/dev.txt
	$(COMPILE) --extra workers --extra azure --extra anthropic --extra bedrock -c requirements/dev.txt -o requirements/runtime.txt
	$(COMPILE) --extra local -c requirements/dev.txt -o requirements/local.txt

setup: $(VENV)/.dev ## Install the project with every extra

$(BIN)/uv:
	@test -n "$(PYTHON)" || { echo "Python 3.11 or later was not found. Run: make PYTHON=PATH" >&2; exit 2; }
	test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --disable-pip-version-check $$(grep -o '^uv==[^ ]*' requirements/dev.txt)

$(VENV)/.project: pyproject.toml | $(BIN)/uv
	$(INSTALL) --editable .
	@touch $@

$(VENV)/.dev $(VENV)/.local: $(VENV)/.%: requirements/%.txt | $(VENV)/.project
	$(INSTALL) --require-hashes -r $<
	@touch $@

PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

HOSTS ?= .hosts
HOST_PACKAGES := @anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.3 @google/gemini-cli@0.72.0
HOST_TESTS ?= -n auto tests/real_hosts

.PHONY: demo test test-hosts lint bench

demo: $(VENV)/.has-core
	@$(BIN)/gatekeeper replay captures/support.jsonl --baseline policies/support.toml --candidate policies/support-proposed.toml

test: $(VENV)/.has-tools
	$(BIN)/python -m pytest -q -n auto

# The agents and their scripted models run in a network namespace that has nothing but loopback.
test-hosts: $(VENV)/.has-tools $(HOSTS)/.installed
	GATEKEEPER_TEST_HOSTS=$(HOSTS) unshare --net $$([ "$$(id -u)" = 0 ] || echo --map-root-user) \
		sh -c 'ip link set lo up && exec "$$@"' sh $(BIN)/python -m pytest -q $(HOST_TESTS)

lint: $(VENV)/.has-tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict
	$(BIN)/lint-imports

bench: $(VENV)/.has-core
	$(BIN)/python -m pip install --quiet --editable '.[bench]'
	$(BIN)/python benchmarks/speed.py
	$(BIN)/python benchmarks/release.py $(if $(TRAFFIC),--traffic "$(TRAFFIC)")
	$(BIN)/python benchmarks/comparing.py
	$(BIN)/python benchmarks/store.py
	$(BIN)/python benchmarks/service.py
	$(BIN)/python benchmarks/hook.py

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Gatekeeper needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)

$(HOSTS)/.installed: Makefile
	npm install --silent --ignore-scripts --no-package-lock --prefix $(HOSTS) $(HOST_PACKAGES)
	@touch $@

$(VENV)/.has-core: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	@touch $@

$(VENV)/.has-tools: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[all,test,lint]'
	@touch $@ $(VENV)/.has-core

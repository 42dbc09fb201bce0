PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin

.PHONY: demo test lint benchmark-rules benchmark-expert-rules benchmark-boxes benchmark-clusters benchmark-ensembles benchmark-neurofuzzy benchmark-maps benchmark-evaluation benchmark-deploying benchmark-liver benchmark-everything benchmark-scale thesis

demo: $(VENV)/installed
	@$(BIN)/granum demo

test: $(VENV)/installed-dev
	OMP_NUM_THREADS=1 $(BIN)/pytest -q --numprocesses auto --maxprocesses 4 --dist worksteal

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# The peers pin packages, so they get environments of their own.
benchmark-rules: .venv-rules/installed
	.venv-rules/bin/python benchmarks/rules.py $(ARGS)

benchmark-expert-rules: .venv-rules/installed
	.venv-rules/bin/python benchmarks/expert_rules.py $(ARGS)

benchmark-boxes: $(VENV)/installed-dev .venv-toolbox/installed .venv-artlib/installed
	$(BIN)/python benchmarks/boxes.py $(ARGS)

benchmark-ensembles: $(VENV)/installed-dev .venv-toolbox/installed
	$(BIN)/python benchmarks/ensembles.py $(ARGS)

benchmark-neurofuzzy: $(VENV)/installed-dev .venv-fuzzy/installed
	$(BIN)/python benchmarks/neurofuzzy.py $(ARGS)

benchmark-maps: .venv-maps/installed
	.venv-maps/bin/python benchmarks/maps.py $(ARGS)

benchmark-evaluation: .venv-evaluation/installed
	.venv-evaluation/bin/python benchmarks/evaluation.py $(ARGS)

benchmark-deploying: $(VENV)/installed-dev
	.ci/with-postgres $(BIN)/python benchmarks/deploying.py $(ARGS)

benchmark-liver: $(VENV)/installed-dev
	$(BIN)/python benchmarks/liver.py $(ARGS)

benchmark-everything: $(VENV)/installed-dev
	$(BIN)/python benchmarks/everything.py $(ARGS)

benchmark-scale: $(VENV)/installed-dev
	$(BIN)/python benchmarks/scale.py $(ARGS)

benchmark-clusters: $(VENV)/installed-dev
	$(BIN)/python benchmarks/clusters.py $(ARGS)

thesis: $(VENV)/installed-dev
	$(BIN)/python benchmarks/thesis.py $(ARGS)

$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable .
	@touch $@

$(VENV)/installed-dev: $(VENV)/installed
	$(BIN)/pip install --quiet --editable '.[dev]'
	@touch $@

.venv-%/installed: benchmarks/requirements/%.txt
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet --requirement $<
	@touch $@

PYTHON ?= python3

.PHONY: demo test test-all test-lowest lint pytest bench postgres

# Modules are compiled when first imported, which is far quicker than pip compiling them all.
unexport PYTHONDONTWRITEBYTECODE

demo: .venv/installed
	.venv/bin/warmstart demo

test: .venv-test/installed
	$(MAKE) --jobs=2 lint pytest

test-all:
	PYTEST_ADDOPTS=--slow $(MAKE) test

lint: .venv-test/installed
	.venv-test/bin/ruff check .
	.venv-test/bin/ruff format --check .
	.venv-test/bin/mypy
	.venv-test/bin/lint-imports

pytest: .venv-test/installed
test-lowest: .venv-lowest/installed
pytest test-lowest:
	OMP_NUM_THREADS=1 NUMBA_NUM_THREADS=1 $(<D)/bin/pytest -n auto --maxprocesses 4 --dist loadfile

bench: .venv-bench/installed
	.venv-bench/bin/python benchmarks/speed $(or $(DATA),$(error give DATA=FOLDER, with interactions.tsv and friends.tsv))

postgres:
	$(PYTHON) tests/postgres.py

.venv/installed: PACKAGE = .[serve]
.venv-test/installed: PACKAGE = .[dev]
.venv-bench/installed: PACKAGE = .[benchmarks]
.venv/installed .venv-test/installed .venv-bench/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet --no-compile --constraint constraints.txt --editable '$(PACKAGE)'
	touch $@

.venv-lowest/installed: pyproject.toml
	$(PYTHON) -m venv $(@D)
	$(PYTHON) tests/lowest.py > $(@D)/constraints.txt
	$(@D)/bin/pip install --quiet --no-compile --constraint $(@D)/constraints.txt --editable '.[dev]'
	touch $@

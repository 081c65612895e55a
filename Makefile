# `make help` lists the targets.
PYTHON ?= python3
PIP := pip
export PAPER NOTEBOOKS

# An active conda environment is used if it has the project in it, as environment.yml arranges.
ifeq ($(if $(CONDA_PREFIX),$(shell "$(CONDA_PREFIX)/bin/python" -I -c "import ids_core, papermill; print('yes')" 2>/dev/null)),yes)
BIN := $(CONDA_PREFIX)/bin
READY :=
else
BIN := .venv/bin
READY := .venv/.installed
endif
# With exec, the SIGTERM that make passes on reaches Python, and not just a shell.
RUN := exec "$(BIN)/python" -m
# The README's and the docs' tables of figures come from tools/quoted.py.
COG := $(RUN) cogapp -I . -p 'from tools import quoted' -P -n utf-8 -U --verbosity=1
PAGES := README.md docs/*.md
BATCH = $(RUN) tools.batch $(1) --paper "$$PAPER" --notebooks "$$NOTEBOOKS"
# These read only committed results, so `make test` can verify them without any data.
NO_DATA_NOTEBOOKS := 33 34 36 44
# Print each parallel job's output in one piece. The make that comes with macOS cannot.
OUTPUT_SYNC := $(if $(filter output-sync,$(.FEATURES)),--output-sync=target)

# train, detect, suggest and adapt call ids-core. Each variable on make's command line is the option
# of that name, as FALSE_ALARMS=1% is --false-alarms=1%. Neither make nor a shell expands its value.
ARGUMENTS := DATA MODEL OUT N LABELS ASSUME_NORMAL TEST LABEL NORMAL ATTACKS SYMBOLIC SPLIT SEED METHOD COMPARE FALSE_ALARMS NOVELTY_SHARE SEP DECIMAL SKIPROWS NAMES TIMEZONE DATE_ORDER FIRST_HOUR TIME_UNIT
unexport $(ARGUMENTS)
MAKEOVERRIDES :=
comma := ,
given = $(if $(filter command,$(origin $(1))),$(subst ','\'',$(value $(1))))
need = $(foreach name,$(1),$(if $(call given,$(name)),,echo '$(name) must be given: see make help.' >&2; exit 2;))
flag = $(if $(call given,$(1)),$(or $(2),--$(shell echo $(1) | tr A-Z_ a-z-)=)'$(call given,$(1))')
output = '$(or $(call given,$(1)),output/)'
# The first six of ARGUMENTS are not passed on as they are.
FLAGS = $(foreach name,$(wordlist 7,99,$(ARGUMENTS)),$(call flag,$(name))) $(call flag,N,-n) \
	$(subst $(comma),' --labels=',$(subst $(comma) ,$(comma),$(call flag,LABELS))) \
	$(if $(filter 1,$(call given,ASSUME_NORMAL)),--assume-normal,$(if $(filter-out 0,$(call given,ASSUME_NORMAL)),$(error ASSUME_NORMAL must be 1 or 0)))
INPUTS = -- '$(call given,MODEL)' '$(call given,DATA)'

.PHONY: small test test-unit test-nbval lint repeat reproduce verify bench report export docs data lab
.PHONY: federate train detect suggest adapt clean help
# Targets run one after another, except the four parts of `make test`.
ifneq ($(origin PARALLEL),command line)
.NOTPARALLEL:
endif

small: $(READY) ## (default) run every notebook at a small size, into build/small
	@$(call BATCH,small)

test: export IDS_OFFLINE := 1
test: $(READY) ## lint, unit tests, every notebook at a small size, and nbval on a few
	@$(MAKE) --no-print-directory -j $(OUTPUT_SYNC) PARALLEL=1 BIN="$(BIN)" READY= lint test-unit small test-nbval

test-unit: $(READY)
	OMP_NUM_THREADS=1 $(RUN) pytest -q -n auto --maxprocesses 4 --dist loadgroup

# The committed outputs come from two threads, so this also shows that their number does not matter.
test-nbval: $(READY)
	@OMP_NUM_THREADS=1 $(RUN) tools.batch verify --notebooks "$(NO_DATA_NOTEBOOKS) $(ALSO_VERIFY)"

repeat: $(READY) ## run the small notebooks twice, and compare the two runs with nbval
	@$(call BATCH,repeat)

lint: $(READY) ## check style, types, the direction of imports, and the figures that the docs quote
	$(RUN) ruff check .
	$(RUN) ruff format --check .
	$(RUN) mypy
	"$(BIN)/lint-imports" --no-cache --no-logo
	@$(COG) --check --diff --check-fail-msg='Run make docs.' $(PAGES)

reproduce: $(READY) ## refresh the committed notebooks, results and figures, from real data
	@$(call BATCH,reproduce)
	@$(COG) -r $(PAGES)

verify: $(READY) ## recompute the committed notebooks and compare, changing nothing
	@$(call BATCH,verify)

bench: $(READY) build/peers/.installed ## time our code against other libraries, and refresh notebooks 6x
	@rm -rf build/checkpoints/6* build/reproduce/6*
	@$(RUN) tools.batch reproduce --paper bench --notebooks "$$NOTEBOOKS"
	@$(COG) -r $(PAGES)

report: $(READY) ## render the notebooks and docs as an offline site, in build/report
	@$(RUN) tools.site

export: $(READY) ## write every table as CSV and LaTeX, and every figure as a PDF, in build/export
	@$(RUN) tools.export

docs: $(READY) ## bring the tables in the README and docs up to date with results and code
	@$(COG) -r $(PAGES)

data: $(READY) ## download the data sets and check their hashes
	@$(RUN) ids_core.data.datasets

lab: $(READY) ## open the notebooks in JupyterLab (ARGS=... passes options to it)
	JUPYTER_PREFER_ENV_PATH=1 $(RUN) jupyterlab --ip 127.0.0.1 --LabApp.news_url=None \
		--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate \
		--LabApp.extension_manager=readonly --LabApp.default_url=/lab/tree/notebooks/00_start_here.ipynb $(ARGS)

federate: $(READY) ## train with three parties on this machine, over TLS and encrypted
	@$(RUN) ids_core.federated.demo $(ARGS)

train: $(READY) ## DATA=flows.csv: a report and a detector from your own flows
	@$(call need,DATA) $(RUN) ids_core train --compare=all --model=$(call output,MODEL) $(call flag,OUT) $(FLAGS) -- '$(call given,DATA)'

detect: $(READY) ## MODEL=... DATA=new.csv: a verdict on each flow
	@$(call need,MODEL DATA) $(RUN) ids_core detect --out=$(call output,OUT) $(FLAGS) $(INPUTS)

suggest: $(READY) ## MODEL=... DATA=new.csv [N=25]: a CSV of the flows most worth labelling
	@$(call need,MODEL DATA) $(RUN) ids_core suggest --out=$(call output,OUT) $(FLAGS) $(INPUTS)

adapt: $(READY) ## MODEL=... DATA=new.csv LABELS=a.csv,b.csv: a detector adapted to those labels
	@$(call need,MODEL DATA) $(RUN) ids_core adapt --model=$(call output,OUT) $(FLAGS) $(INPUTS)

clean: ## remove the notebooks' runs, checkpoints, site and export from build/
	rm -rf build/small build/full build/reproduce build/checkpoints build/report build/export

help: ## this list
	@sed -n 's/^\([a-z]*\):.*## /\1|/p' Makefile | awk -F'|' '{printf "  make %-10s %s\n", $$1, $$2}'
	@echo
	@echo "Limit small, repeat, reproduce or verify with PAPER=start|mkelm|fltrelm|dnn|compare|flows"
	@echo "or with NOTEBOOKS='11 12'. IDS_DATA_DIR names the data folder (default: data/raw)."
	@echo "train, detect, suggest and adapt take ids-core's options as variables: FALSE_ALARMS=0.1%."

.venv/.installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(0 if (3, 11) <= sys.version_info < (3, 15) else "The pinned libraries need Python 3.11 to 3.14, as in: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	exec .venv/bin/python -m $(PIP) install --quiet --constraint constraints.txt --editable ".[dev]"
	@touch $@

# It uses the project's own Python, because the benchmarks send it pickled functions.
build/peers/.installed: benchmarks/requirements.txt | $(READY)
	$(RUN) venv --clear build/peers
	build/peers/bin/python -m pip install --quiet --requirement benchmarks/requirements.txt
	@touch $@

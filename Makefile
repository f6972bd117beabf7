# `make` lists the targets. docs/deployment.md describes their variables.

PYTHON ?= python3
PORT ?= 8000
# Not taken from the environment, where some shells export the machine's public name as HOST.
HOST = 127.0.0.1

# Paths reach the scripts through the environment and as typed, whatever characters they hold.
$(foreach name,ARGS DATA FROM MODEL OUT,$(eval override $(name) := $$(value $(name))))
export ARGS DATA FROM MODEL OUT HOST PORT

BIN = .venv/bin
PIP = $(BIN)/uv pip
INSTALL = $(PIP) install --python .venv --compile-bytecode -c constraints.txt
EVERYTHING = .[train,torchserve,ray,dev]
installed = ls -d .venv/lib/*/site-packages/$(1)-*.dist-info >/dev/null 2>&1

.PHONY: help serve setup test test-slow lint bench grid up down images offline constraints base

help:
	@sed -nE 's/^([a-z-]+):.*## (.*)/\1 \2/p' Makefile | \
		while read -r target text; do printf 'make %-12s %s\n' "$$target" "$$text"; done

serve: base ## serve the shipped model; MODEL= HOST= PORT= ARGS=
	@eval "set -- $$ARGS"; case $$MODEL in "~/"*) MODEL=$$HOME/$${MODEL#"~/"} ;; esac; \
		exec $(BIN)/neverreal serve --host "$$HOST" --port "$$PORT" $${MODEL:+--model "$$MODEL"} "$$@"

setup: $(BIN)/uv ## install everything in .venv; GPU=1 swaps in onnxruntime-gpu, GPU=0 back
	@$(call installed,torch) || docker/with-torch.sh $(or $(TORCH),$(if $(filter 1,$(GPU)),pypi,auto)) \
		$(INSTALL) torch torchvision
	@$(call install,$(EVERYTHING))

test: setup ## run the tests; ARGS= goes to pytest
	@eval "set -- $$ARGS"; exec $(BIN)/pytest -n 2 --dist loadfile "$$@"

test-slow: setup ## run the long tests; those of the containers need `make images` first
	@eval "set -- $$ARGS"; exec $(BIN)/pytest -m slow "$$@"

lint: setup ## check style, types and the import rules
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: setup ## measure against the rivals, into runs/bench.json; ARGS=
	@$(call install,.[bench])
	@eval "set -- $$ARGS"; exec $(BIN)/python -m benchmarks "$$@"

grid: ## run the study in Docker; DATA= FROM= OUT= ARGS= CPUS= RAY= GPU=1
	@exec docker/grid.sh

up: ## start the service on TorchServe, and Prometheus, in Docker; MODEL= HOST= PORT= GPU=1
	@exec docker/service.sh up

down: ## stop what `make up` started
	@exec docker/service.sh down

images: ## build the Docker images; IMAGES= picks some
	@exec docker/build.sh $(or $(IMAGES),prometheus serve train torchserve)

offline: $(BIN)/uv ## gather a base image and packages, for OFFLINE=1 where no registry is reachable
	@exec docker/offline.sh

constraints: $(BIN)/uv ## pin new dependencies in constraints.txt; ARGS=--upgrade moves the others
	@eval "set -- $$ARGS"; printf '%s\n' hatchling onnxruntime-gpu uv | \
		$(PIP) compile --quiet --no-header --no-annotate --python-version 3.11 --python-platform linux \
		pyproject.toml - --all-extras -o constraints.txt "$$@"

base: $(BIN)/uv
	@$(call install,.)

$(BIN)/uv:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo "error: $(PYTHON) is not Python 3.11 or later. Name one: make PYTHON=python3.12 ..." >&2; exit 1; }
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt uv

# The two ONNX Runtime packages write the same files, so one must go before the other comes.
# Without GPU=, whichever is installed stays.
# Named in a requirements list, an unchanged project is not rebuilt and needs no network.
define install
if [ "$(GPU)" = 1 ] || { [ -z "$(GPU)" ] && $(call installed,onnxruntime_gpu); }; then \
	! $(call installed,onnxruntime) || $(PIP) uninstall --python .venv onnxruntime; \
	echo onnxruntime >.venv/excluded.txt; \
	echo '-e $(1)' | $(INSTALL) -r - --excludes .venv/excluded.txt onnxruntime-gpu; \
else \
	! $(call installed,onnxruntime_gpu) || $(PIP) uninstall --python .venv onnxruntime-gpu; \
	echo '-e $(1)' | $(INSTALL) -r -; \
fi
endef

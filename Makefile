# `make` lists the targets. docs/deployment.md describes their variables.

PORT ?= 8000
# Not taken from the environment, where some shells export the machine's public name as HOST.
HOST = 127.0.0.1

# Paths reach the scripts through the environment and as typed, whatever characters they hold.
$(foreach name,ARGS DATA FROM MODEL OUT,$(eval override $(name) := $$(value $(name))))
export ARGS DATA FROM MODEL OUT HOST PORT

BIN = .venv/bin
# Only a choice made in this command replaces the Python or the torch that .venv has.
export CHOSEN = $(foreach name,PYTHON TORCH,$(if $(filter command,$(origin $(name))),$(name)))

.PHONY: help serve setup test test-slow lint bench grid up down images offline constraints base uv

help:
	@sed -nE 's/^([a-z-]+):.*## (.*)/\1 \2/p' Makefile | \
		while read -r target text; do printf 'make %-12s %s\n' "$$target" "$$text"; done

serve: base ## serve the shipped model; MODEL= HOST= PORT= ARGS=
	@eval "set -- $$ARGS"; case $$MODEL in "~/"*) MODEL=$$HOME/$${MODEL#"~/"} ;; esac; \
		exec $(BIN)/neverreal serve --host "$$HOST" --port "$$PORT" $${MODEL:+--model "$$MODEL"} "$$@"

setup: ## install everything in .venv; PYTHON= TORCH= GPU=1
	@scripts/install.sh '.[train,torchserve,ray,dev]'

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
	@scripts/install.sh '.[bench]'
	@eval "set -- $$ARGS"; exec $(BIN)/python -m benchmarks "$$@"

grid: ## run the study in Docker; DATA= FROM= OUT= ARGS= CPUS= RAY= GPU=1
	@exec docker/grid.sh

up: ## start the service on TorchServe, and Prometheus, in Docker; MODEL= HOST= PORT= GPU=1
	@exec docker/service.sh up

down: ## stop what `make up` started
	@exec docker/service.sh down

images: ## build the Docker images; IMAGES= picks some
	@exec docker/build.sh $(or $(IMAGES),prometheus serve train torchserve)

offline: uv ## gather a base image, packages and weights, for OFFLINE=1 where no registry is reachable
	@exec docker/offline.sh

constraints: uv ## pin new dependencies in constraints.txt; ARGS=--upgrade moves the others
	@eval "set -- $$ARGS"; printf '%s\n' hatchling onnxruntime-gpu uv | \
		$(BIN)/uv pip compile --quiet --no-header --no-annotate --python-version 3.11 --python-platform linux \
		pyproject.toml - --all-extras -o constraints.txt "$$@"
	@pins=$$(sed -E -f scripts/unpin-cuda.sed constraints.txt) && echo "$$pins" >constraints.txt

base:
	@scripts/install.sh .

uv:
	@scripts/install.sh

# Needs Python 3.11 or later, make and pip. Each target installs what it uses into .venvs/.

PYTHON ?= python3
ENVIRONMENTS := $(PYTHON) tools/environments.py
DEMO := .venvs/demo/bin
MAIN := .venvs/main/bin

# The environments come without bytecode, so each process would compile JAX anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test versions quick lint fuzz bench clean

demo:
	@$(ENVIRONMENTS) create demo
	@rm -rf build/demo
	$(DEMO)/python examples/jax_training_step.py build/demo/jax
	$(DEMO)/irlens summary build/demo/jax
	@echo
	$(DEMO)/python examples/tvm_matmul.py build/demo/tvm
	$(DEMO)/irlens summary build/demo/tvm
	@echo
	@echo "Next: $(DEMO)/irlens diff build/demo/tvm VectorizeLoop, or $(DEMO)/irlens view build/demo/jax"

test:
	@$(ENVIRONMENTS) test

# ONLY picks some by the start of their name: make versions ONLY="tvm jax-latest"
versions:
	@$(ENVIRONMENTS) versions $(ONLY)

quick: lint
	$(MAIN)/pytest -q -n 2 -m "not slow" --ignore=tests/viewer

lint:
	@$(ENVIRONMENTS) create main
	$(MAIN)/ruff check .
	$(MAIN)/ruff format --check .
	$(MAIN)/mypy
	MYPYPATH=adapters $(MAIN)/mypy tools benchmarks/*.py examples/plugin

ROUNDS ?= 20000
fuzz:
	@IRLENS_FUZZ_ROUNDS=$(ROUNDS) $(ENVIRONMENTS) fuzz

# CASES picks some by name: make bench CASES="skeleton start-up"
bench:
	@$(ENVIRONMENTS) create main
	-@$(ENVIRONMENTS) create tilelang
	-@$(ENVIRONMENTS) create triton
	$(MAIN)/python benchmarks/run.py --tilelang-python .venvs/tilelang/bin/python $(CASES)

clean:
	rm -rf .venvs build dist node_modules

-include viewer.mk

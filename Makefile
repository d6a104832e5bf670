# `make demo` and `make test` need only Python 3.11 or later and a C++20 compiler.
PYTHON ?= python3
BIN := .venv/bin
DEMO := demo-output
COMPILED := pyproject.toml CMakeLists.txt $(shell find native cuda models pipeline/bindings -type f 2>/dev/null)
export PATH := $(CURDIR)/$(BIN):$(PATH)

.PHONY: demo test test-request test-native test-wheels test-windows lint lint-page docs bench fuzz

demo: .venv/installed
	rm -rf $(DEMO)
	$(BIN)/pixveil keygen -o $(DEMO)/key.txt
	$(BIN)/pixveil protect samples/street.jpg -o $(DEMO)/picture-protected.png -r $(DEMO)/key.txt
	$(BIN)/pixveil reveal $(DEMO)/picture-protected.png -o $(DEMO)/picture-revealed.png -i $(DEMO)/key.txt
	$(BIN)/pixveil protect samples/street.mp4 -o $(DEMO)/street-sealed.mp4 -r $(DEMO)/key.txt
	$(BIN)/pixveil reveal $(DEMO)/street-sealed.mp4 -o $(DEMO)/street-revealed.mp4 -i $(DEMO)/key.txt
	cmp samples/street.mp4 $(DEMO)/street-revealed.mp4
	@echo
	@echo "Look in $(DEMO)/:"
	@echo "  picture-protected.png  the people are ciphertext; picture-revealed.png has every pixel back"
	@echo "  street-sealed.mp4      plays anywhere, covered; street-revealed.mp4 is the original, byte for byte"

# Tests start the command hundreds of times; PYTHONDONTWRITEBYTECODE would have each compile it anew.
test: test-native
	$(BIN)/python -m compileall -q pipeline/pixveil
	$(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile

test-request: .venv/installed-test
	$(BIN)/pytest -s tests/viewer/long_access_request.py

test-native: .venv/installed-test
	$(BIN)/cmake -S native -B build/native -DCMAKE_BUILD_TYPE=Release $(NATIVE_OPTIONS)
	$(BIN)/cmake --build build/native --parallel 2
	$(BIN)/ctest --test-dir build/native --output-on-failure --parallel 2

test-wheels:
	.ci/wheels

test-windows: .venv/installed-lint
	.ci/windows

lint: .venv/installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	git ls-files '*.c' '*.h' '*.cpp' '*.hpp' '*.cu' '*.cuh' | xargs $(BIN)/clang-format --dry-run --Werror

lint-page:
	tsc --project tests/viewer

docs: .venv/installed-docs
	$(BIN)/mkdocs build --strict

bench: .venv/installed-bench .venv/peers/bin/deface
	$(BIN)/pip install --quiet --no-deps trackeval  # It asks for another build of OpenCV.
	PATH="$$PATH:$(CURDIR)/.venv/peers/bin" $(BIN)/python benchmarks/run.py

fuzz: .venv/installed-fuzz
	PYTHONPATH=tests $(BIN)/python -m fuzz

# deface needs the OpenCV with a window system, which cannot share a folder with ours.
.venv/peers/bin/deface:
	$(PYTHON) -m venv .venv/peers
	.venv/peers/bin/pip install --quiet deface onnx onnxruntime

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: $(COMPILED) | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

# An extra's libraries are installed by name, since naming the package would compile it again.
.venv/installed-%: .venv/installed
	$(BIN)/pip install --quiet 'pixveil[$*]'
	touch $@

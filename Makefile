PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: train test lint bench bench-targets graphs gpu-check

train: $(INSTALLED)
	$(BIN)/python -m facegan.train experiment=quick trainer.max_time=00:00:04:30 $(ARGS)

test: $(INSTALLED)
	$(BIN)/python -m pytest $(ARGS)

# docs/speed.md says what DATA holds. ARGS chooses among photo, large, commands, video and training.
bench-targets: $(INSTALLED)
	$(if $(DATA),,$(error give DATA=FOLDER))
	$(BIN)/python -m benchmarks.targets $(DATA) $(ARGS)

# The other figures, then the targets. MENPOFIT and PYTORCH3D are Pythons that have those peers, if you have them.
bench: $(INSTALLED)
	$(if $(DATA),,$(error give DATA=FOLDER))
	$(BIN)/python -m benchmarks.suite $(DATA)
	OPENBLAS_NUM_THREADS=1 $(BIN)/python -m benchmarks.reconstruct $(DATA)/aflw2000-3d
	$(BIN)/python -m benchmarks.video_speed hd $(DATA)/video/asl/book.mkv
	$(BIN)/python -m benchmarks.scoring
	$(if $(MENPOFIT),$(BIN)/python -m benchmarks.aam $(DATA)/imm-frontal $(DATA)/lfpw $(MENPOFIT) --quick)
	$(if $(PYTORCH3D),$(BIN)/python -m benchmarks.against_pytorch3d $(PYTORCH3D))
	$(BIN)/python -m benchmarks.targets $(DATA)

# After changing a shipped model's weights, or any code that its networks run.
graphs: $(INSTALLED)
	$(BIN)/python -m scripts.compile_graphs

gpu-check: $(INSTALLED)
	$(BIN)/python -m benchmarks.gpu_check

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(INSTALLED): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --editable ".[dev]"
	touch $@

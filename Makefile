PYTHON ?= python3
BIN := .venv/bin
PYTEST := $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal
ARENAS := no_obstacle obstacle12 obstacle_hard kit_room kit_small
SONAR_ARENAS := obstacle12 kit_room
ROBOT = --robot $$(case $$arena in (kit_*) echo kit;; (*) echo benchmark;; esac)

.PHONY: demo test benchmark tables worlds firmware test-opencv4 test-webots

demo: .venv/has-qnav
	$(BIN)/qnav train obstacle12 --out runs/demo
	$(BIN)/qnav evaluate runs/demo/qlearning_qtable.npy --trials 10000 --out runs/demo

test: .venv/has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(PYTEST)

# The camera's tests again, on the OpenCV before the current one.
test-opencv4: .venv/has-dev
	$(BIN)/python -m pip install --quiet --no-deps --upgrade --target .venv/opencv4 "opencv-contrib-python-headless<5"
	PYTHONPATH=$(CURDIR)/.venv/opencv4 $(BIN)/python -c 'import cv2; assert cv2.__version__[0] == "4"'
	PYTHONPATH=$(CURDIR)/.venv/opencv4 $(PYTEST) tests/vision tests/reports tests/cli/test_vision_commands.py tests/cli/test_map_command.py

test-webots: .venv/has-dev
	$(BIN)/pytest -m webots

benchmark: .venv/has-bench
	$(BIN)/python evaluation/benchmark_speed.py
	$(BIN)/python evaluation/benchmark_commands.py
	$(BIN)/python evaluation/benchmark_success.py
	$(BIN)/python evaluation/benchmark_guided.py
	$(BIN)/python evaluation/benchmark_planning.py
	$(BIN)/python evaluation/benchmark_tracking.py
	$(BIN)/python evaluation/benchmark_mapping.py
	$(BIN)/python evaluation/benchmark_robot.py
	$(BIN)/python evaluation/benchmark_home.py
	$(BIN)/python evaluation/benchmark_sonar.py
	$(BIN)/python evaluation/benchmark_classics.py

# Remakes the shipped tables.
tables: .venv/has-qnav
	set -e; for arena in $(ARENAS); do \
	  $(BIN)/qnav train $$arena $(ROBOT) --out build/tables/$$arena; \
	  for kind in npy json; do cp build/tables/$$arena/qlearning_qtable.$$kind tables/$$arena.$$kind; done; \
	done
	set -e; for arena in $(SONAR_ARENAS); do \
	  $(BIN)/qnav train $$arena $(ROBOT) --ranges sonar --out build/tables/$${arena}_sonar; \
	  for kind in npy json; do cp build/tables/$${arena}_sonar/qlearning_qtable.$$kind tables/$${arena}_sonar.$$kind; done; \
	done
	set -e; for robot in benchmark kit; do \
	  $(BIN)/qnav train general --robot $$robot --out build/tables/general-$$robot; \
	  for kind in npy json; do cp build/tables/general-$$robot/qlearning_qtable.$$kind tables/general/$$robot.$$kind; done; \
	done

# Remakes the shipped worlds.
worlds: .venv/has-qnav
	set -e; for arena in $(ARENAS); do \
	  $(BIN)/qnav world $$arena $(ROBOT) --out build/worlds/$$arena; \
	  cp build/worlds/$$arena/worlds/$$arena.wbt worlds/; \
	done

# Remakes the firmware's copy of the protocol's constants.
firmware: .venv/has-qnav
	$(BIN)/python -m qnav.hardware.link.firmware_header > firmware/qnav_robot/protocol.h

.venv/has-qnav: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "qnav needs Python 3.11 or newer. Name one, as in: make demo PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/has-%: .venv/has-qnav
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@

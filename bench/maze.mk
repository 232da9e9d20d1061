.PHONY: bench-maze
bench-maze: all $(BUILD)/examples/maze
	$(PYTHON) -m bench.maze --build $(BUILD)

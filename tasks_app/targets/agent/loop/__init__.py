"""The agent loop: a model and its tools take turns."""

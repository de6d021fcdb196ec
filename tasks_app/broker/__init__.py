"""Runs on their way to workers: beat dispatches them, and each worker consumes them."""

"""Handlers: users' Python functions, run in child processes."""

"""The routes for tasks, runs and traces."""

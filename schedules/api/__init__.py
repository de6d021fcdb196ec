"""The routes for schedules and entries."""

"""The worker: Celery hands it run ids, and it starts, executes and finishes those runs."""

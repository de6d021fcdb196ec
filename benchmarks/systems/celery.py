"""What RedBeat and django-celery-beat share.

Celery's cron has no seconds, so both get daily intervals instead, which cost them less.
"""

from tests.support.deployment import ROOT, Deployment, Process


def spawn(deployment: Deployment, *arguments: str) -> Process:
    process: Process = deployment.spawn(
        "celery", "--app=benchmarks.programs.celery_app", *arguments, PYTHONPATH=str(ROOT)
    )
    return process


def spawn_worker(deployment: Deployment, *arguments: str) -> Process:
    quiet = ("--without-gossip", "--without-mingle", "--without-heartbeat", "--loglevel=WARNING")
    return spawn(deployment, "worker", *quiet, *arguments)

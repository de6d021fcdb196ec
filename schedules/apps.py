from importlib import import_module

from django.apps import AppConfig
from django.conf import settings


class SchedulesConfig(AppConfig):
    name = "schedules"

    def ready(self) -> None:
        from schedules import results
        from tasks_app.lifecycle import runs_ended

        runs_ended.connect(results.note_endings)
        if settings.HORUS_SCHEDULE_TOOLS:
            import_module("schedules.tools")

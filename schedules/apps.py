from importlib import import_module

from django.apps import AppConfig
from django.conf import settings


class SchedulesConfig(AppConfig):
    name = "schedules"

    def ready(self) -> None:
        from schedules import renamed_channels, run_endings
        from tasks_app.lifecycle import runs_ended
        from tasks_app.targets.delivery.renaming import channel_renamed

        runs_ended.connect(run_endings.note_endings)
        channel_renamed.connect(renamed_channels.revise_schedules)
        if settings.HORUS_SCHEDULE_TOOLS:
            import_module("schedules.agent_tools")

from importlib import import_module

from django.apps import AppConfig
from django.conf import settings


class SchedulesConfig(AppConfig):
    name = "schedules"

    def ready(self) -> None:
        from horus.accounts.operations import tenant_reactivated
        from schedules import reactivation, signal_receivers
        from tasks_app.lifecycle import runs_ended
        from tasks_app.targets.delivery.channels import channel_renamed

        runs_ended.connect(signal_receivers.note_endings)
        channel_renamed.connect(signal_receivers.revise_schedules)
        tenant_reactivated.connect(reactivation.resume_first)
        if settings.HORUS_SCHEDULE_TOOLS:
            import_module("schedules.agent_tools")

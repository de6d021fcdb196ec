from django.apps import AppConfig


class SchedulesConfig(AppConfig):
    name = "schedules"

    def ready(self) -> None:
        from schedules import results
        from tasks_app.lifecycle import runs_ended

        runs_ended.connect(results.note_endings)

from django.apps import AppConfig


class TasksConfig(AppConfig):
    name = "tasks_app"
    verbose_name = "Work"

    def ready(self) -> None:
        from tasks_app import tallies
        from tasks_app.agents import memory, renaming
        from tasks_app.delivery import outbox
        from tasks_app.lifecycle import runs_ended

        for listener in (
            outbox.post_results,
            memory.keep_reports,
            renaming.rename_late_usage,
            tallies.count_endings,
        ):
            runs_ended.connect(listener)

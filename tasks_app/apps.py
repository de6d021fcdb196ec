from django.apps import AppConfig


class TasksConfig(AppConfig):
    name = "tasks_app"
    verbose_name = "Work"

    def ready(self) -> None:
        from tasks_app import metrics
        from tasks_app.lifecycle import runs_ended
        from tasks_app.targets.agent import memory, renaming
        from tasks_app.targets.agent.watch import sightings
        from tasks_app.targets.delivery import outbox
        from tasks_app.targets.handler import state

        for listener in (
            outbox.enqueue_results,
            memory.keep_reports,
            state.keep_states,
            sightings.keep_sightings,
            renaming.rename_late_usage,
            metrics.count_endings,
        ):
            runs_ended.connect(listener)

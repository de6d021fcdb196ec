from django.apps import AppConfig


class TasksConfig(AppConfig):
    name = "tasks_app"
    verbose_name = "Work"

    def ready(self) -> None:
        from tasks_app import metrics
        from tasks_app.events import raising
        from tasks_app.lifecycle import runs_discarded, runs_ended, slots_skipped
        from tasks_app.targets.agent import memory, renaming
        from tasks_app.targets.agent.watch import sightings
        from tasks_app.targets.delivery import outbox
        from tasks_app.targets.handler import state

        for listener in (
            outbox.enqueue_results,
            raising.of_endings,
            memory.keep_reports,
            state.keep_states,
            sightings.keep_sightings,
            renaming.rename_late_usage,
            metrics.count_endings,
        ):
            runs_ended.connect(listener)
        runs_discarded.connect(raising.of_discarded_runs)
        slots_skipped.connect(raising.of_skips)

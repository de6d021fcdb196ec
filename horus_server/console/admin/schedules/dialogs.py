"""The small forms behind a schedule's buttons: a run with an input, a backfill, and emptying the inbox."""

from collections.abc import Iterable, Mapping
from typing import Any

from django.utils.html import format_html

from horus.accounts.models import Account
from horus_server.console import fields, formats
from horus_server.console.forms import Confirmation
from schedules import operations
from schedules.inbox.items import count_waiting
from schedules.models import Schedule
from schedules.operations import backfills
from tasks_app.models import Run, Task


def queued(schedule: Schedule, run: Run) -> str:
    task = formats.address(Task, "change", run.task_id)
    return format_html("Queued a run of {}. {}", schedule, formats.anchor(task, "Follow it"))


class RunForm(Confirmation):
    title, verb, style = "Run with input", "Run now", "primary"
    page_template = "console/form.html"
    row: Schedule

    input = fields.Json('JSON, as a webhook would send it, such as {"order": 7}.', rows=8)
    trial = fields.flag("Its result is neither delivered nor remembered.", label="Trial run")

    def perform(self, actor: Account) -> Schedule:
        given = {"input": self.cleaned_data["input"], "deliver": not self.cleaned_data["trial"]}
        self._run = operations.run_now(actor, self.row.pk, given)
        return self.row

    def outcome(self) -> str:
        return queued(self.row, self._run)


class BackfillForm(Confirmation):
    """It starts only the range whose count and cost it has just shown. Any other, it counts first."""

    title, verb, style = "Backfill", "Count the slots", "primary"
    page_template = "console/backfill_form.html"
    row: Schedule
    count: dict[str, Any] | None = None

    def __init__(self, data: Any, row: Schedule) -> None:
        super().__init__(data, row)
        for name in ("from", "to"):
            self.fields[name] = fields.Moment(name.capitalize(), "A slot at this very time is included.")
            self.fields[name].required = True

    def counted(self) -> str:
        return " ".join(self.cleaned_data[name].isoformat() for name in ("from", "to"))

    def perform(self, actor: Account) -> Schedule:
        dry_run = self.data.get("counted") != self.counted()
        self.count = backfills.start(actor, self.row.pk, {**self.cleaned_data, "dry_run": dry_run})
        return self.row

    def submit(self, actor: Account) -> Schedule | None:
        super().submit(actor)
        if self.count and self.count["slots"]:
            self.verb = "Start backfill"
        return self.row if self.count and not self.count["dry_run"] else None

    def outcome(self) -> str:
        return f"Started a backfill of {self.row}."


class Discarding(Confirmation):
    title = verb = "Discard inputs"
    row: Schedule

    def consequences(self) -> Mapping[str, Iterable[str]]:
        waiting = formats.counted(count_waiting([self.row.pk])[self.row.pk], "waiting input")
        return {
            "What goes for good": [
                f"{waiting}, and any that come before you confirm. None of them will run."
            ],
            "What stays": ["A run that has begun. Later inputs are taken as usual."],
        }

    def perform(self, actor: Account) -> Schedule:
        self._discarded = operations.discard_inputs(actor, self.row.pk)
        return self.row

    def outcome(self) -> str:
        return f"Discarded {formats.counted(self._discarded, 'input')}."

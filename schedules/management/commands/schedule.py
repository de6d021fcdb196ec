from datetime import UTC, datetime
from typing import Annotated, Any

from django.core.management import CommandError
from django_typer.management import command
from typer import Argument, Option

from horus.accounts import operations as accounts
from horus.accounts.management.options import Owner
from horus.accounts.models import Account
from horus.accounts.operations import ADMIN
from horus.core.cli import commands
from horus.core.cli.commands import given
from horus.core.cli.field_options import FieldOptions, annotation
from horus.core.cli.terminal import DEFAULT_LIMIT, AsJson, Limit, as_text, details, next_page, when
from schedules import operations
from schedules.api.shapes import BackfillSerializer, PreviewSerializer, show_schedule, show_schedules
from schedules.inputs import FIELDS, RunNowInput
from schedules.management import display
from schedules.models import Schedule
from schedules.operations import backfills
from schedules.operations.bulk_enable import switch_all
from schedules.triggers.clock.cron import warnings_about, zone
from tasks_app.api.shapes import show_run, show_runs
from tasks_app.management import waiting
from tasks_app.management.display import how_to_answer
from tasks_app.management.metadata_option import MetadataFilter, wanted_pairs
from tasks_app.metadata import as_query, having
from tasks_app.models import Outcome, Run, RunStatus, Task
from tasks_app.operations import get_or_404, runs_for

Name = Annotated[str, Argument(metavar="NAME", help="The schedule's name.")]
OptionalName = Annotated[str | None, Argument(metavar="NAME", help="The schedule's name.")]
Every = Annotated[bool, Option("--all", help="Every schedule of the account.")]
Timezone: Any = annotation("timezone", FIELDS["timezone"])
SkipDates: Any = annotation("skip_dates", FIELDS["skip_dates"])
Holidays: Any = annotation("holidays", FIELDS["holidays"])

OPTIONS = FieldOptions(FIELDS, but=["name", "kind"])
RUN_OPTIONS = FieldOptions(dict(RunNowInput().fields.items()), but=["deliver"])


class Command(commands.DataCommand):
    help = "Create, change, run and preview schedules."
    rewordings = {
        "agent (with prompt), handler_url or task": "--agent (with --prompt), --url or --task",
        "It goes with agent,": "It goes with --agent,",
        "It goes with handler_url,": "It goes with --url,",
        "It goes with task,": "It goes with --task,",
        "Give cron, webhook or after.": "Give --cron, --webhook or --after.",
        "make cron null": "give --cron none",
        "make it null": "give --cron none",
    }
    needs_no_database = ("preview",)

    @command()
    @OPTIONS.add_to
    def create(self, name: Name, owner: Owner = ADMIN, json: AsJson = False, **options: Any) -> None:
        """Create a schedule. It needs one target, and --cron, --webhook or --after."""
        actor = accounts.named(owner)
        schedule = operations.create_schedule(actor, {"name": name, **OPTIONS.read(options)})
        self._report("Created", schedule, actor, json)
        if schedule.enabled and (reason := waiting.why_nothing_fires(schedule.job.kind)):
            self.note(f"Warning: nothing will fire yet. {reason}")

    @command()
    def list(
        self,
        owner: Owner = ADMIN,
        all_owners: Annotated[bool, Option("--all-owners", "--all", help="Other accounts' too.")] = False,
        metadata: MetadataFilter = None,
        limit: Limit = DEFAULT_LIMIT,
        json: AsJson = False,
    ) -> None:
        """List the account's schedules."""
        actor = accounts.named(owner)
        visible, pairs = operations.schedules_for(actor), wanted_pairs(metadata)
        chosen = having(visible if all_owners else operations.own_schedules(actor), pairs)
        found, cursor = self.newest(chosen, limit)
        shapes = show_schedules(found, actor)
        if json:
            following = next_page("/api/schedules", cursor, scope=all_owners and "tenant", **as_query(pairs))
            self.say_json({"schedules": shapes, "next": following})
            return
        self.say(display.schedule_table(found, shapes))
        if not all_owners and visible.exclude(job__owner=actor).exists():
            self.note("Other accounts have schedules too: add --all-owners.")

    @command()
    def show(self, name: Name, owner: Owner = ADMIN, json: AsJson = False) -> None:
        """Show a schedule and its next slots."""
        actor, schedule = _find(owner, name)
        if json:
            self.say_json(show_schedule(schedule, actor))
        else:
            self.say(display.schedule_page(schedule, actor))

    @command()
    @OPTIONS.add_to
    def edit(
        self,
        current: Name,
        name: Annotated[str | None, Option("--name", "--rename", metavar="NEW", help="Rename it.")] = None,
        owner: Owner = ADMIN,
        json: AsJson = False,
        **options: Any,
    ) -> None:
        """Change what is given, and keep the rest."""
        if not (changes := given(name=name) | OPTIONS.read(options)):
            raise CommandError("Give something to change. Try: horus schedule edit --help")
        actor, schedule = _find(owner, current)
        self._report("Changed", operations.update_schedule(actor, schedule.id, changes), actor, json)

    @command()
    def enable(self, name: OptionalName = None, every: Every = False, owner: Owner = ADMIN) -> None:
        """Let a schedule fire again. This also lifts a suspension."""
        self._switch(owner, name, every, enabled=True)

    @command()
    def disable(self, name: OptionalName = None, every: Every = False, owner: Owner = ADMIN) -> None:
        """Stop a schedule from firing. Running work goes on."""
        self._switch(owner, name, every, enabled=False)

    @command()
    def delete(self, name: Name, owner: Owner = ADMIN) -> None:
        """Stop a schedule's work, and delete it with its history."""
        actor, schedule = _find(owner, name)
        operations.delete_schedule(actor, schedule.id)
        self.say(f"Deleted {name}.")

    @command()
    def run(
        self,
        name: Name,
        wait: Annotated[bool, Option("--wait", help="Print its output; exit with 1 if it fails.")] = False,
        trial: Annotated[bool, Option("--no-deliver", help="Send nothing, and leave memory alone.")] = False,
        input: Annotated[str | None, Option(metavar="JSON", help="The input of this run.")] = None,
        owner: Owner = ADMIN,
        json: AsJson = False,
    ) -> None:
        """Run a schedule now. Its next slot stays as it is."""
        actor, schedule = _find(owner, name)
        obstacle = waiting.why_nothing_runs(schedule.job.kind)
        if obstacle and wait:
            raise CommandError(f"Nothing was queued. {obstacle}")
        run = operations.run_now(
            actor, schedule.id, {"deliver": not trial} | RUN_OPTIONS.read({"input": input})
        )
        if wait:
            waiting.wait_for(run)
            self._report_ending(get_or_404(runs_for(actor), run.pk, "run"), json)
        elif json:
            self.say_json(show_run(run))
        else:
            self.say(f"Queued {name}. Follow it with: horus task show {run.task_id}")
        if obstacle:
            self.note(f"Warning: it will not start yet. {obstacle}")

    @command()
    def runs(
        self, name: Name, owner: Owner = ADMIN, limit: Limit = DEFAULT_LIMIT, json: AsJson = False
    ) -> None:
        """List a schedule's runs, and the slots that it skipped."""
        actor, schedule = _find(owner, name)
        runs = operations.runs_of(actor, schedule.id)
        if json:
            found, cursor = self.newest(runs, limit)
            following = next_page(f"/api/schedules/{schedule.id}/runs", cursor)
            self.say_json({"runs": show_runs(found), "next": following})
            return
        skips = schedule.job.tasks.filter(missed_slots__gt=0)
        history: list[Run | Task] = [*runs.order_by("-pk")[: limit + 1], *skips.order_by("-pk")[: limit + 1]]
        history.sort(key=lambda item: item.pk, reverse=True)
        self.say(display.history_table(schedule, self.first(history, limit)))

    @command()
    def discard(self, name: Name, owner: Owner = ADMIN) -> None:
        """Discard the inputs that wait in a schedule's inbox."""
        actor, schedule = _find(owner, name)
        count = operations.discard_inputs(actor, schedule.id)
        self.say(f"Discarded {count:,} input{'' if count == 1 else 's'} of {name}.")

    @command()
    def backfill(
        self,
        name: Name,
        since: Annotated[str | None, Option("--from", metavar="TIME", help="The range's start.")] = None,
        until: Annotated[str | None, Option("--to", metavar="TIME", help="Its end. Both count.")] = None,
        dry_run: Annotated[bool, Option("--dry-run", help="Count the slots, and run none.")] = False,
        cancel: Annotated[bool, Option("--cancel", help="Stop the backfill that is under way.")] = False,
        owner: Owner = ADMIN,
        json: AsJson = False,
    ) -> None:
        """Run every slot of a past range. Without a range, show the latest backfill's progress."""
        actor, schedule = _find(owner, name)
        if asked := given(**{"from": since, "to": until, "dry_run": dry_run or None}):
            if cancel:
                raise CommandError("Give either a range or --cancel.")
            plan = backfills.start(actor, schedule.id, asked)
            if json:
                self.say_json(plan)
            else:
                self.say(display.backfill_plan(plan))
            if not (dry_run or schedule.enabled):
                self.note(f"Warning: it waits until {name} is enabled.")
            return
        if cancel:
            backfills.cancel(actor, schedule.id)
        progress = backfills.progress(actor, schedule.id)
        if json:
            self.say_json(BackfillSerializer(progress).data)
        else:
            self.say(display.backfill_page(schedule, progress))

    @command()
    def preview(
        self,
        cron: Annotated[str, Argument(metavar="EXPR", help="A cron expression, in quotes.")],
        timezone: Timezone = None,
        skip_dates: SkipDates = None,
        holidays: Holidays = None,
        count: Annotated[int, Option(metavar="N", help="How many slots, up to 100.")] = 3,
        json: AsJson = False,
    ) -> None:
        """Put an expression in words, with its next slots. Nothing is stored."""
        timing = given(cron=cron, timezone=timezone, skip_dates=skip_dates, holidays=holidays)
        preview = operations.preview(timing | {"count": count, "after": datetime.now(UTC)})
        self.warn(warnings_about(preview["cron"]))
        if json:
            self.say_json(PreviewSerializer(preview).data)
            return
        slots = "\n".join(str(when(slot, zone(preview["timezone"]))) for slot in preview["upcoming"])
        cron = f"{preview['cron']} ({preview['cron_description']})"
        self.say(details({"cron": cron, "timezone": preview["timezone"], "upcoming": slots}))

    def _report(self, verb: str, schedule: Schedule, actor: Account, json: bool) -> None:
        shape = show_schedule(schedule, actor)
        self.warn(shape["warnings"])
        if json:
            self.say_json(shape)
            return
        self.say(f"{verb} {schedule}: {schedule.triggers_description}. {display.outlook(schedule)}".strip())
        if schedule.webhook and (verb == "Created" or schedule.new_webhook_secret):
            secret = schedule.new_webhook_secret
            self.say(details({"webhook": schedule.webhook_url, "secret, shown only now": secret}))

    def _report_ending(self, run: Run, json: bool) -> None:
        shape = show_run(run)
        if json:
            self.say_json(shape)
        elif run.status == RunStatus.PAUSED:
            self.say(run.question or "")
            self.note(f"The run is paused. Answer with: {how_to_answer(shape)}")
        elif run.outcome == Outcome.NOTHING:
            self.note("There was nothing to report.")
        elif run.output is not None:
            self.say(as_text(run.output))
        if run.status == RunStatus.SUCCEEDED and run.error:
            self.note(run.error)
        if run.status not in (RunStatus.SUCCEEDED, RunStatus.PAUSED):
            ending = "failed" if run.status == RunStatus.FAILED else f"was {run.status}"
            raise CommandError(f"The run {run.id} {ending}" + (f": {run.error}" if run.error else "."))

    def _switch(self, owner: str, name: str | None, every: bool, *, enabled: bool) -> None:
        if every == (name is not None):
            raise CommandError("Give either a schedule's name or --all.")
        actor, verb = accounts.named(owner), "Enabled" if enabled else "Disabled"
        if name is not None:
            schedule = operations.named(actor, name)
            self._report(
                verb, operations.update_schedule(actor, schedule.id, {"enabled": enabled}), actor, False
            )
            return
        switched = switch_all(actor, enabled=enabled)
        self.say(f"{verb} {switched.count} schedule{'' if switched.count == 1 else 's'} of {actor.name}.")
        if switched.refused:
            raise CommandError(f"{len(switched.refused)} could not be changed. {' '.join(switched.refused)}")


def _find(owner: str, name: str) -> tuple[Account, Schedule]:
    actor = accounts.named(owner)
    return actor, operations.named(actor, name)

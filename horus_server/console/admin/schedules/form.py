from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from typing import Any
from uuid import UUID
from zoneinfo import available_timezones

from django import forms
from django.http import HttpRequest

from horus.accounts.models import Account
from horus.core.inputs import value_type
from horus.core.text import MASK
from horus_server.console import fields
from horus_server.console.forms import OperationForm
from schedules import audit, operations
from schedules.inputs import FIELDS, default_timezone, masked
from schedules.models import AfterOn, Schedule
from schedules.triggers.clock.policies import CatchUp, Overlap
from schedules.triggers.webhook.signatures import Scheme
from tasks_app.models import Agent, AnswerLinks, Kind
from tasks_app.spending import unpriced
from tasks_app.targets.callback.target import METHODS
from tasks_app.targets.handler import published
from tasks_app.targets.inputs import AGENT_FIELDS, DEFAULT_LIMITS, FIELDS_OF, FOREIGN_FIELDS

_DESTINATIONS = "Write email for the owner's address, a URL, or a channel's name."
_OPTIONAL_CHOICES = ("gate", "meter", "holidays")
_LIMITS = ("timeout_secs", "max_attempts")
_DAYS_OFF = ("skip_dates", "holidays")
_SLOTS = ("starts_at", "ends_at", "catch_up_policy", "overlap", "jitter_secs")
# Each has a box to tick. While that is clear, its field is disabled, and so is not sent.
_TRIGGERS = {"cron": "On a clock", "webhook": "By webhook", "after": "After another schedule"}
# Any kind takes answer_links, but only an agent asks.
_FIELDS_OF_KIND = {**FIELDS_OF, Kind.AGENT: (*FIELDS_OF[Kind.AGENT], "answer_links")}
_FIELDS_OF_TRIGGER = {
    "cron": ("cron", "timezone", *_DAYS_OFF, *_SLOTS),
    "webhook": ("webhook", "webhook_secret", "batch_secs"),
    "after": ("after", "after_on", "batch_secs"),
}


def being_edited(request: HttpRequest) -> Schedule | None:
    """The schedule whose form has sent this request, unless that is a new one."""
    with suppress(ValueError):
        return Schedule.objects.filter(pk=UUID(request.GET.get("schedule", ""))).first()
    return None


class ScheduleForm(OperationForm):
    page_template = "console/schedule_form.html"
    sections = {
        "": ("name",),
        "When it runs": ("cron", "timezone", "webhook", "webhook_secret", "after", "after_on"),
        "What it does": (
            *("kind", "agent", "task", "method", "handler_url"),
            *("prompt", "headers", "body", "payload"),
        ),
        "Who hears of it": ("deliver_to", "alert_to"),
        "More about its work": (
            *("gate", "meter", "remember", "answer_links", "batch_secs"),
            *("watch", "output_schema", "metadata"),
        ),
        "Limits and retries": (
            *(*_LIMITS, "retry_delay_secs", "retry_backoff"),
            *("daily_budget_usd", "monthly_budget_usd", "max_cost_usd"),
        ),
        "Pause and days off": ("enabled", "paused_until", *_DAYS_OFF),
        "Start, end and missed slots": _SLOTS,
    }
    folded = tuple(sections)[4:]
    # What schedule-form.js goes by. A field is shown while any kind or trigger that lists it is chosen.
    rules = {"fieldsOf": {**_FIELDS_OF_KIND, **_FIELDS_OF_TRIGGER}, "limitsOf": DEFAULT_LIMITS}

    name = fields.text(required=True)
    enabled = fields.flag(initial=True)
    cron = fields.text("Such as 0 9 * * mon-fri, @daily or @every 90m.", label="Expression")
    timezone = fields.text(
        "Empty is its owner's, or else this server's.",
        label="Time zone",
        widget=forms.TextInput({"list": "zones"}),
    )
    webhook = forms.ChoiceField(
        label="Webhook's signature",
        choices=[("", "Choose…"), *Scheme.choices],
        required=False,
        help_text="How the sender proves who it is. You get the address when you save.",
    )
    webhook_secret = fields.text(
        "Empty generates one, which is shown once.",
        label="Secret",
        widget=forms.TextInput({"autocomplete": "off"}),
    )
    after = fields.text(
        "Type the start of its name. It must have the same owner.",
        label="After",
        widget=forms.TextInput({"list": "leaders", "autocomplete": "off"}),
    )
    after_on = forms.ChoiceField(label="When that one", choices=AfterOn.choices, required=False)
    batch_secs = fields.whole(
        "Inputs that come within this time share a run.", label="Batch (seconds)", initial=0
    )
    skip_dates = fields.Lines("Such as 2027-12-24 or 2027-12-24..2027-12-31.", label="Days off")
    holidays = fields.text("A public calendar, such as US, DE-BY or NYSE.")
    paused_until = fields.Moment("Paused until", "It is disabled now, and enabled then.")

    kind = forms.ChoiceField(choices=[(kind, Kind(kind).label) for kind in FIELDS_OF])
    agent = forms.ChoiceField(required=False)
    prompt = fields.Prose(rows=5)
    watch = fields.Lines(
        f"Pages and feeds: the agent runs only for what is new. A stored query shows as {MASK}, and is kept."
    )
    remember = fields.whole("How many of its past reports the agent is shown.")
    gate = forms.ChoiceField(
        required=False, help_text="A handler that runs first; a false result ends the task."
    )
    output_schema = fields.Json("A JSON Schema that the agent's answer must fit.")
    handler_url = fields.text(f"A stored query shows as {MASK}, and is kept if left so.", label="URL")
    method = forms.ChoiceField(choices=[(method, method) for method in METHODS], required=False)
    headers = fields.Headers(f"Write Name: value. A stored value shows as {MASK}, and is kept if left so.")
    body = fields.Json("JSON. Empty sends Horus's own description of the run.")
    task = forms.ChoiceField(label="Handler", required=False)
    payload = fields.Json("JSON, passed to the handler.")
    meter = forms.ChoiceField(
        required=False,
        help_text="An agent whose provider the handler calls through Horus, under its budgets.",
    )

    deliver_to = fields.Lines(_DESTINATIONS, label="Deliver results to")
    answer_links = forms.ChoiceField(
        label="Send answer links to",
        help_text="Whoever holds one can answer, approve or deny without signing in.",
        choices=AnswerLinks.choices,
        required=False,
    )
    alert_to = fields.Lines("They are told when it starts to fail, and when it recovers.", label="Alert")
    metadata = fields.Json('Up to 20 pairs of text, which events carry, such as {"user": "42"}.')

    timeout_secs = fields.whole("Empty is the default of its kind.", label="Timeout (seconds)")
    max_attempts = fields.whole(
        "Empty is the default of its kind, and 0 is unlimited.", label="Attempts", min_value=0
    )
    retry_delay_secs = fields.whole(label="Retry delay (seconds)", initial=30)
    retry_backoff = forms.FloatField(help_text="Multiplies the delay each time.", required=False, initial=1)
    max_cost_usd = fields.Dollars("Cost limit of a run")
    daily_budget_usd = fields.Dollars("Daily budget")
    monthly_budget_usd = fields.Dollars("Monthly budget")

    starts_at = fields.Moment("Starts", "No slot comes before it.")
    ends_at = fields.Moment("Ends", "No slot comes after it.")
    catch_up_policy = forms.ChoiceField(label="Catch-up", choices=CatchUp.choices, required=False)
    overlap = forms.ChoiceField(
        choices=[("", "As suits the catch-up policy"), *Overlap.choices], required=False
    )
    jitter_secs = fields.whole(
        "It fires up to this long after each slot.", label="Jitter (seconds)", initial=0
    )

    def __init__(self, data: Any, row: Schedule | None) -> None:
        super().__init__(data, row)
        agents = list(Agent.objects.filter(active=True).values_list("name", flat=True))
        handlers = published.handler_names()
        for name, offered in {"agent": agents, "meter": agents, "task": handlers, "gate": handlers}.items():
            # What is stored stays on offer, even if it could not be chosen today.
            names = sorted({*offered, self.initial.get(name) or ""} - {""})
            self.fields[name].choices = [  # type: ignore[attr-defined]
                ("", "None" if name in _OPTIONAL_CHOICES else "Choose…"),
                *zip(names, names, strict=True),
            ]
        if not agents:
            self.fields["agent"].help_text = "There is no active agent yet: add one under Agents."
        if row:
            self.fields["overlap"].choices = Overlap.choices  # type: ignore[attr-defined]
        if row and row.webhook:
            self.fields["webhook_secret"].help_text = "Empty keeps the one that is stored."
        self._left_empty = [name for name in _TRIGGERS if data and name in data and not data[name].strip()]
        for name in _TRIGGERS:
            is_first_choice = name == "cron" and not (row or self.is_bound)
            is_chosen = is_first_choice or self[name].value() or name in self._left_empty
            self.fields[name].widget.attrs["disabled"] = not is_chosen

    def triggers(self) -> list[tuple[str, str, bool]]:
        """Each box's field and label, and whether it is ticked."""
        return [
            (name, label, not self.fields[name].widget.attrs["disabled"]) for name, label in _TRIGGERS.items()
        ]

    @classmethod
    def lock(cls, actor: Account, row: Schedule) -> Schedule:
        return operations.lock_schedule(actor, row.pk)

    @staticmethod
    @cache
    def zones() -> list[str]:
        return ["UTC", *sorted(name for name in available_timezones() if "/" in name)]

    def stored(self) -> dict[str, Any]:
        job = self.row.job
        shown = masked(audit.settings_of(self.row))
        limits = {"timeout_secs": job.timeout_secs, "max_attempts": job.max_attempts or 0}
        return shown | {
            **{name: fields.json_text(shown[name]) for name in FIELDS if value_type(FIELDS[name]) is object},
            "kind": job.kind,
            "metadata": fields.json_text(job.metadata or None),
            **{name: job.agent.name if shown[name] else "" for name in AGENT_FIELDS},
            "headers": dict.fromkeys(job.headers or (), MASK),
            **{name: shown[name] or [] for name in ("watch", "deliver_to", "alert_to", "skip_dates")},
            "after": self.row.after and self.row.after.name,
            "webhook_secret": "",
            # A default shows as empty, so that it follows a change of kind.
            **{name: None if own == DEFAULT_LIMITS[job.kind][name] else own for name, own in limits.items()},
        }

    def unmasked(self, name: str) -> Any:
        job = self.row.job
        # A target's fields were typed for its kind, and headers for its URL.
        of_target = name == "kind" or any(name in names for names in FIELDS_OF.values())
        meant_for = (of_target and job.kind, name == "headers" and job.handler_url)
        return meant_for, audit.settings_of(self.row).get(name)

    def clean(self) -> None:
        kind = self.cleaned_data.get("kind", "")
        for name in FOREIGN_FIELDS.get(kind, ()):
            self.cleaned_data.pop(name, None)
            self.errors.pop(name, None)
        if not self.cleaned_data.get("webhook"):
            self.cleaned_data.pop("webhook_secret", None)
        for name in (*self._left_empty, *FIELDS_OF.get(kind, ())[:1]):
            if name not in self.errors and not self.cleaned_data[name]:
                way_out = f' while "{_TRIGGERS[name]}" is ticked' if name in _TRIGGERS else ""
                self.add_error(name, f"This field is required{way_out}.")

    def perform(self, actor: Account) -> Schedule:
        data, given = self.changes(), self.cleaned_data
        # The operation would reset the second of each pair, though the form shows it as it was.
        for name, tied in (("handler_url", "headers"), ("catch_up_policy", "overlap"), ("kind", "gate")):
            if name in data and given[tied]:
                data[tied] = given[tied]
        if data.get("timezone") == "":
            data["timezone"] = default_timezone(self.row.job.owner if self.row else actor)
        data |= {name: None for name in (*_OPTIONAL_CHOICES, *_TRIGGERS) if data.get(name) == ""}
        if "max_attempts" in data:
            attempts = data["max_attempts"]
            default = DEFAULT_LIMITS[given["kind"]]["max_attempts"]
            data["max_attempts"] = default if attempts is None else attempts or None
        if self.row:
            return operations.update_schedule(actor, self.row.pk, data)
        return operations.create_schedule(actor, {"cron": None, **data})

    def warnings(self, saved: Schedule) -> Iterable[str]:
        return unpriced.warnings_about_job(saved.job, saved.job.owner)

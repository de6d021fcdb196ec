"""Writes agents and schedules as a file that `horus apply` reads, with variables in place of secrets."""

import hashlib
import re
from collections.abc import Mapping
from typing import Any

from horus.accounts.models import Account
from horus.accounts.operations import ADMIN
from schedules.files import templates
from schedules.files.reading.values import escaped, variables_in
from schedules.files.report import as_json
from schedules.files.secrets import Path, replaced
from schedules.files.states import defaults_for, differences, state_of
from schedules.files.writing import as_yaml
from schedules.models import Schedule
from tasks_app.models import Agent
from tasks_app.targets.agent import profiles

_FIRST = ("name", "owner", "cron", "webhook", "after", "timezone", "enabled", "agent", "handler_url", "task")


class Export:
    """Everything, or one account's schedules and their agents. Entries are left to their programs."""

    def __init__(self, owner: Account | None = None) -> None:
        schedules = Schedule.objects.filter(entry_cron=None).select_related(
            "job__owner", "job__agent", "after"
        )
        agents = Agent.objects.all()
        if owner:
            schedules = schedules.filter(job__owner=owner)
            agents = agents.filter(pk__in=schedules.values("job__agent"))
        self.variables: list[str] = []
        # Sorted here, because databases differ in how they sort text.
        content = {
            "agents": [
                self._entry("agent", _agent(agent), agent.templates) for agent in sorted(agents, key=str)
            ],
            "schedules": [
                self._entry("schedule", _schedule(schedule), schedule.templates)
                for schedule in sorted(schedules, key=lambda one: (one.job.owner.name, one.job.name))
            ],
        }
        heading = (
            ["Set these variables to apply this file:", *sorted(set(self.variables))]
            if self.variables
            else []
        )
        self.text = "".join(f"# {line}\n" for line in heading) + as_yaml(content)

    def _entry(
        self, noun: str, fields: Mapping[str, Any], noted: templates.Templates | None
    ) -> dict[str, Any]:
        def reference(path: Path) -> str:
            self.variables.append(_variable((noun, fields.get("owner", ADMIN)), (fields["name"], *path)))
            return f"${{{self.variables[-1]}}}"

        written = templates.still_true(noted, fields)
        self.variables += variables_in(written)
        return {
            name: written[name] if name in written else replaced(as_json(value), (name,), reference, escaped)
            for name, value in fields.items()
        }


def _agent(agent: Agent) -> dict[str, Any]:
    return _beyond(profiles.as_input(Agent()), profiles.as_input(agent))


def _schedule(schedule: Schedule) -> dict[str, Any]:
    state = state_of(schedule) | {"owner": schedule.job.owner.name}
    # The default zone may be another where the file is applied.
    fields = _beyond(defaults_for(state) | {"owner": ADMIN, "timezone": None}, state)
    if not (schedule.cron or schedule.webhook or schedule.after_id):
        fields["cron"] = None
    if schedule.paused_until:
        # The file would otherwise disable it for good once the pause is over.
        del fields["enabled"]
    # A secret that no file gave cannot be read back, so nobody could set a variable to it.
    if "webhook_secret" not in templates.still_true(schedule.templates, state):
        fields.pop("webhook_secret", None)
    return {name: fields[name] for name in _FIRST if name in fields} | fields


def _beyond(defaults: Mapping[str, Any], state: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, (_, value) in differences(defaults, state).items()}


def _variable(scope: Path, path: Path) -> str:
    """Readable, and ending in a digest, so that no two secrets share a name in this export or the next."""
    words = "_".join(map(str, path))
    digest = hashlib.sha256(repr((scope, path)).encode()).hexdigest()[: 8 if words.isascii() else 16]
    name = "_".join([*re.findall("[A-Za-z0-9]+", words), digest]).upper()
    return f"_{name}" if name[0].isdigit() else name

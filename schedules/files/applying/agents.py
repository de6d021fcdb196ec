"""The agents' part of an apply. There are few, so each goes through the ordinary operations."""

from typing import Any

from horus.core.errors import Conflict, explain
from schedules.files import templates
from schedules.files.errors import FileError
from schedules.files.reading.document import Document, Entry
from schedules.files.report import LEFT_OUT, NOT_OURS, Report
from schedules.files.states import differences
from tasks_app.models import Agent
from tasks_app.targets.agent import profiles


class AgentPlan:
    def __init__(self, document: Document, report: Report, *, adopt: bool) -> None:
        self._document, self._report, self._adopt = document, report, adopt

    def write(self) -> None:
        for entry in self._document.agents:
            with entry.blamed():
                if agent := Agent.objects.select_for_update(no_key=True).filter(name=entry.name).first():
                    self._update(agent, entry)
                else:
                    self._mark(agent := profiles.create_agent(entry.fields))
                    self._report.created(f"agent {agent.name}", agent.model)
                if (noted := templates.noted(entry.written, profiles.as_input(agent))) != agent.templates:
                    Agent.objects.filter(pk=agent.pk).update(templates=noted)

    def leave_out(self, *, prune: bool) -> None:
        """After the schedules, which may have stopped using them."""
        if not (label := self._document.label):
            return
        names = [entry.name for entry in self._document.agents]
        for agent in Agent.objects.filter(applied_from=label).exclude(name__in=names).order_by("name"):
            if not prune:
                self._report.remark(LEFT_OUT, f"agent {agent.name}")
                continue
            try:
                profiles.delete_agent(agent)
            except Conflict as refusal:
                raise FileError(f"--prune: {explain(refusal)}") from None
            self._report.deleted(f"agent {agent.name}")

    def _update(self, agent: Agent, entry: Entry) -> None:
        before, wanted = _state(agent), profiles.as_input(Agent()) | entry.fields
        if any(getattr(agent, name) != value for name, value in wanted.items()):
            profiles.update_agent(agent, wanted)
        if agent.applied_from != self._document.label:
            if self._adopt:
                self._mark(agent)
            else:
                self._report.remark(NOT_OURS, f"agent {agent.name}")
        hidden = {*entry.secrets, *(agent.templates or ())}
        self._report.changed(f"agent {agent.name}", differences(before, _state(agent)), hidden)

    def _mark(self, agent: Agent) -> None:
        agent.applied_from = self._document.label
        agent.save(update_fields=["applied_from"])


def _state(agent: Agent) -> dict[str, Any]:
    return profiles.as_input(agent) | {"applied_from": agent.applied_from}

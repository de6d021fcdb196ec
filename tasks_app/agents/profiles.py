"""Defining agents: the one way in for the command line and the admin."""

from collections.abc import Mapping
from typing import Any

from tasks_app.models import Agent


def create_agent(data: Mapping[str, Any]) -> Agent:
    return Agent.objects.create(**data)


def update_agent(agent: Agent, data: Mapping[str, Any]) -> Agent:
    Agent.objects.filter(pk=agent.pk).update(**data)
    return Agent.objects.get(pk=agent.pk)

"""A schedule is not resumed while its next run would only suspend it."""

import pytest

from horus.accounts.operations import update_account, update_tenant
from tasks_app.models import Agent
from tasks_app.targets.agent.profiles import create_agent

BRIEF = {"name": "brief", "cron": "@daily", "agent": "helper", "prompt": "Hi", "enabled": False}


@pytest.mark.parametrize(
    ("cause", "spoil"),
    [
        ("no role that may schedule", lambda owner: update_account(owner, {"roles": []})),
        ("outsider is inactive", lambda owner: update_account(owner, {"active": False})),
        ("elsewhere is inactive", lambda owner: update_tenant(owner.tenant, {"active": False})),
        ("may no longer use the agent helper", lambda owner: Agent.objects.update(active=False)),
        ("Its agent was deleted", lambda owner: Agent.objects.all().delete()),
    ],
)
def test_resuming_is_refused_with_the_cause(api, operator, outsider, cause, spoil):
    create_agent({"name": "helper", "model": "openai:gpt-4o", "tenants": ["*"]})
    path = f"/schedules/{api(outsider).post('/schedules', BRIEF).json()['id']}"
    spoil(outsider)
    refused = api(operator).patch(path, {"enabled": True})
    assert refused.status_code == 400 and cause in refused.json()["detail"]
    assert api(operator).get(path).json()["enabled"] is False


def test_one_edit_may_mend_the_cause_and_resume(api, owner):
    for name in ("helper", "other"):
        create_agent({"name": name, "model": "openai:gpt-4o"})
    path = f"/schedules/{api(owner).post('/schedules', BRIEF).json()['id']}"
    Agent.objects.filter(name="helper").delete()
    assert api(owner).patch(path, {"enabled": True, "agent": "other"}).json()["enabled"] is True

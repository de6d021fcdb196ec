"""The limits on what one account may have."""

from collections import Counter

import pytest

from tasks_app.models import Job
from tests.support.racing import at_once


@pytest.mark.parametrize("path", ["/schedules", "/tasks"])
def test_thirty_simultaneous_creates_by_one_person_leave_twenty(transactional_db, api, owner, path):
    def create(number, client):
        fields = {"name": f"s{number}", "cron": "@daily"} if path == "/schedules" else {}
        return lambda: client.post(path, {"task": "echo", **fields})

    answers = at_once(create(number, api(owner)) for number in range(30))

    assert Counter(answer.status_code for answer in answers) == {201: 20, 400: 10}
    assert all("at most 20" in answer.json()["detail"] for answer in answers if answer.status_code == 400)
    assert Job.objects.count() == 20


@pytest.mark.parametrize(
    "greedy",
    [{"cron": "* * * * *"}, {"cron": "0,59 * * * *"}, {"catch_up_policy": "all"}, {"max_attempts": 4}],
)
def test_what_would_defeat_the_minimum_interval_is_for_apps_only(api, owner, shop, operator, greedy):
    fields = {"name": "s", "cron": "@daily", "task": "echo"}
    path = f"/schedules/{api(owner).post('/schedules', fields).json()['id']}"

    assert api(owner).post("/schedules", fields | greedy | {"name": "t"}).status_code == 400
    assert [api(editor).patch(path, greedy).status_code for editor in (owner, operator)] == [400, 400]
    assert api(shop).post("/schedules", fields | greedy).status_code == 201

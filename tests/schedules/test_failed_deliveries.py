"""What a schedule's answer says of its deliveries and its followers."""

from django.db import connection
from django.test.utils import CaptureQueriesContext

from schedules.operations import create_schedule, run_now, update_schedule


def test_a_failure_stands_until_a_later_message_arrives_there(api, operator, worker, receiver):
    gone, fine = receiver.url("/gone"), receiver.url("/fine")
    receiver.script("/gone", 410, 410, 410, 200, 410)
    fields = {"cron": None, "task": "echo", "payload": "Hello", "deliver_to": [f"{gone}?key=hidden", fine]}
    first, second = (create_schedule(operator, {"name": name, **fields}) for name in ("first", "second"))

    def failed_after_running(schedule):
        run_now(operator, schedule.id)
        worker.drain()
        listed = api(operator).get("/schedules").json()["schedules"]
        return {each["name"]: each["failed_deliveries"] for each in listed if each["failed_deliveries"]}

    (failure,) = failed_after_running(first)["first"]
    assert failure["to"].startswith(gone) and "410" in failure["error"] and "hidden" not in str(failure)
    (later,) = failed_after_running(first)["first"]
    assert later["task_id"] > failure["task_id"]
    assert failed_after_running(second).keys() == {"first", "second"}
    assert failed_after_running(first).keys() == {"second"}
    update_schedule(operator, second.id, {"deliver_to": [fine]})
    assert api(operator).get(f"/schedules/{second.id}").json()["failed_deliveries"] == []


def test_a_page_of_chained_schedules_takes_as_many_statements_as_a_short_one(api, operator):
    client, fields = api(operator), {"cron": None, "task": "echo", "deliver_to": ["https://example.com/hook"]}
    leader = create_schedule(operator, {"name": "leader", **fields})
    names = [f"follower {number}" for number in range(22)]
    for name in names:
        create_schedule(operator, {"name": name, "after": "leader", **fields})
    client.get("/schedules")
    counts = []
    for limit in (1, 15):
        with CaptureQueriesContext(connection) as statements:
            listed = client.get(f"/schedules?limit={limit}").json()["schedules"]
        counts.append(len(statements))
    assert counts[0] == counts[1]
    assert listed[0]["after_id"] == str(leader.id)
    followers = client.get(f"/schedules/{leader.id}").json()["followers"]
    assert [follower["name"] for follower in followers] == names[:20]

from uuid import UUID

import lxml.html
import pytest
from django.db import transaction
from standardwebhooks import Webhook

from horus.accounts.operations import update_account
from horus.core import clock
from schedules.suspension import suspend
from tasks_app import pruning
from tasks_app.models import Run, Task
from tasks_app.targets.agent.profiles import create_agent
from tasks_app.targets.delivery.channels import create_channel, update_channel
from tests.support.servers.model_server import Call, Say


def deliveries(assistant):
    return [task for task in assistant.client.get("/tasks").json()["tasks"] if task["kind"] == "delivery"]


@pytest.fixture
def channel(db, receiver):
    return create_channel({"name": "team", "url": f"json://127.0.0.1:{receiver.port}/channel"})


def test_a_destination_that_is_down_three_times_gets_one_message_from_one_run(
    assistant, operator, receiver, mailbox, channel
):
    update_account(operator, {"email": "admin@example.com"})
    assistant.edit(
        deliver_to=["email", receiver.url("/url"), "team"],
        retry_delay_secs=0,
        alert_to=[receiver.url("/alerts")],
    )
    mailbox.refusals = 3
    for path in ("/url", "/channel"):
        receiver.script(path, 500, 500, 500, 200)

    run = assistant.run(Say("Prices fell."))

    assert len(assistant.server.requests) == 1 and not receiver.at("/alerts")
    shown = {
        (task["status"], task["trigger"], task["parent_id"], task["schedule_id"])
        for task in deliveries(assistant)
    }
    assert shown == {("completed", "delivery", run["task_id"], None)}
    assert Run.objects.filter(task__kind="delivery").count() == 12
    (mail,) = mailbox.messages
    assert (mail["To"], mail["Subject"]) == (
        "admin@example.com",
        "brief",
    ) and "Prices fell." in mail.get_body(["plain"]).get_content()
    assert len(receiver.at("/channel")) == 4 and "Prices fell." in receiver.at("/channel")[-1].json["message"]
    assert len({request.headers["webhook-id"] for request in receiver.at("/url")}) == 1
    last = receiver.at("/url")[-1]
    message = Webhook(operator.secret).verify(last.body, dict(last.headers))
    assert (message["event"], message["text"], message["run_id"]) == ("report", "Prices fell.", run["id"])


def test_a_delivery_backs_off_ten_times_outside_its_schedule(time, assistant, receiver):
    assistant.edit(deliver_to=[receiver.url()], retry_delay_secs=30)
    receiver.script("/hook", 500)
    assistant.run()
    assert assistant.run(Call("nothing_to_report"))["status"] == "succeeded"
    assistant.client.delete(f"/schedules/{assistant.id}")

    waits = []
    while retry := Run.objects.filter(status="queued").first():
        waits.append((retry.due_at - time.now).total_seconds())
        time.now = retry.due_at
        assistant.worker.drain()
    assert waits == [30, 60, 120, 240, 480, 960, 1920, 3600, 3600]
    assert [task["status"] for task in deliveries(assistant)] == ["error"]

    time.advance(days=31)
    pruning.prune_one_offs(time.now)
    assert not Task.objects.exists()


def test_nothing_failures_trials_and_follow_ups_send_nothing(assistant, receiver):
    assistant.edit(deliver_to=[receiver.url()])
    assistant.run(Call("nothing_to_report"))
    assistant.run(Call("report_failure", {"reason": "No."}))
    trial = assistant.run(Say(), body={"deliver": False})
    assistant.outcome(
        assistant.client.post(f"/conversations/{trial['thread_id']}/messages", {"message": "Why?"}).json()
    )
    assert trial["outcome"] == "report" and not receiver.requests


def test_a_question_is_delivered_with_a_link_to_answer_it(assistant, receiver):
    assistant.profile(tools=["ask_human"])
    assistant.edit(deliver_to=[receiver.url()])
    run = assistant.run(Call("ask_human", {"question": "Buy?"}), Say("Bought."))
    assistant.answer(run, answer="Yes")
    question, report = (request.json for request in receiver.requests)
    assert (question["event"], question["text"], report["text"]) == ("question", "Buy?", "Bought.")
    assert (question["question_id"], report["question_id"]) == (run["question_id"], None)
    assert question["link"].endswith(f"/?question={run['question_id']}#/conversations/{run['thread_id']}")


def test_a_handlers_result_is_delivered_as_json(worker, api, operator, receiver):
    api(operator).post("/tasks", {"task": "echo", "payload": {"rows": 12}, "deliver_to": [receiver.url()]})
    worker.drain()
    assert receiver.requests[0].json["output"] == {"rows": 12}


def test_text_stays_text_in_mail(assistant, operator, mailbox):
    update_account(operator, {"email": "admin@example.com"})
    name = "Café\u2028Bcc: spy@example.com =?utf-8?q?=0ABcc:_x?= <b>"
    assistant.edit(name=name, deliver_to=["email"])
    answer = "<script>x</script>\r\n.\r\nBcc: spy@example.com\r\n\r\n" + "é" * 2000

    assistant.run(Say(answer))

    (mail,) = mailbox.messages
    assert mailbox.recipients == ["admin@example.com"] and mail["Bcc"] is None
    assert mail["Subject"].strip() == "Café Bcc: spy@example.com = ?utf-8?q?=0ABcc:_x?= <b>"
    assert answer.split() == mail.get_body(["plain"]).get_content().split()[:5]
    page = lxml.html.fromstring(mail.get_body(["html"]).get_content())
    assert page.xpath("//script | //b") == [] and "<script>x</script>" in page.body.text_content()


def test_a_report_by_mail_is_html_with_a_plain_part_and_loads_nothing(assistant, operator, mailbox):
    update_account(operator, {"email": "admin@example.com"})
    assistant.edit(deliver_to=["email"])
    report = "# Tea\n\n1. **Up**\n2. [List](https://shop.example)\n\n| a | b |\n|-|-|\n| 1 | 2 |\n\n"
    run = assistant.run(Say(report + "![x](https://t.example/p.png) <img src=x> [y](javascript:x)"))

    (mail,) = mailbox.messages
    link = f"http://127.0.0.1:8765/#/conversations/{run['thread_id']}"
    page = lxml.html.fromstring(mail.get_body(["html"]).get_content())
    assert page.xpath("//h1/text() | //strong/text() | //td/text()") == ["Tea", "Up", "1", "2"]
    assert page.xpath("//@href | //@src") == ["https://shop.example", "https://t.example/p.png", link]
    assert page.xpath("//img") == []
    plain = "\n".join(mail.get_body(["plain"]).get_content().splitlines())
    assert plain.startswith("Tea\n\n1. Up\n2. List (https://shop.example)\n\na | b\n1 | 2\n\n")
    assert plain.endswith(f"Open in Horus: {link}")


@pytest.mark.parametrize(
    ("template", "report", "alert"),
    [
        ("", "https://horus.example/#/runs/{run}", "https://horus.example/#/schedules/{id}"),
        ("https://app.example/#{route}", "https://app.example/#runs/{run}", "https://app.example/#{id}"),
        (
            "https://a.example/{schedule_id}/{run_id}",
            "https://a.example/{id}/{run}",
            "https://a.example/{id}/",
        ),
    ],
)
def test_a_link_opens_the_very_thing(worker, api, operator, receiver, settings, template, report, alert):
    settings.HORUS_PUBLIC_URL, settings.HORUS_LINK_TEMPLATE = "https://horus.example", template
    client, told = api(operator), {"deliver_to": [receiver.url()], "alert_to": [receiver.url()]}
    fields = {"name": "mine", "cron": "@daily", "task": "echo", "payload": {"rows": 12}, **told}
    id = client.post("/schedules", fields).json()["id"]
    run = client.post(f"/schedules/{id}/runs").json()["id"]
    worker.drain()
    with transaction.atomic():
        suspend({UUID(id): "It was stopped."}, clock.now())
    worker.drain()
    links = [request.json["link"] for request in receiver.requests]
    assert links == [report.format(id=id, run=run), alert.format(id=id)]


def test_text_stays_text_for_a_channel_that_reads_markup(assistant, receiver, channel):
    update_channel(channel, {"url": f"{channel.url}?format=html"})
    assistant.edit(deliver_to=["team"])
    assistant.run(Say("<script>x</script>"))
    assert "&lt;script&gt;" in receiver.requests[0].json["message"]


@pytest.mark.parametrize(
    ("destination", "status", "cause"),
    [
        ("email", 400, "no email address"),
        ("someone@example.com", 400, "is not email"),
        ("closed", 400, "a channel that teammate may use"),
        ("https://shop.example/cron", 403, "not enabled"),
        ("slack://token", 400, "must start with http"),
    ],
)
@pytest.mark.parametrize("field", ["deliver_to", "alert_to"])
def test_a_destination_that_the_owner_may_not_use_is_refused(
    api, teammate, field, destination, status, cause
):
    create_channel({"name": "closed", "url": "json://channel.example", "tenants": ["elsewhere"]})
    create_agent({"name": "helper", "model": "openai:gpt-4o"})
    fields = {"name": "mine", "cron": "@daily", "agent": "helper", "prompt": "Hi", field: [destination]}
    refused = api(teammate).post("/schedules", fields)
    assert refused.status_code == status and cause in refused.json()["detail"]


def test_a_channel_that_was_closed_since_gets_nothing(assistant, api, owner, receiver, channel):
    assistant.client = api(owner)
    assistant.id = assistant.add_schedule("mine", deliver_to=["team"], retry_delay_secs=0)
    update_channel(channel, {"tenants": []})
    assistant.run()
    assert [task["status"] for task in deliveries(assistant)] == ["error"] and not receiver.requests


def test_a_destinations_query_is_hidden_from_others_and_survives_their_edit(api, shop, manager):
    url = "https://shop.example/cron?key=s3cret"
    fields = {"name": "mine", "cron": "@daily", "task": "echo", "deliver_to": [url]}
    path = f"/schedules/{api(shop).post('/schedules', fields).json()['id']}"
    masked = api(manager).get(path).json()["deliver_to"]
    assert masked == ["https://shop.example/cron?***"]
    assert api(manager).patch(path, {"deliver_to": masked}).status_code == 200
    assert api(shop).get(path).json()["deliver_to"] == [url]

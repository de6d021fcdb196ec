import pytest
from standardwebhooks import Webhook

from horus.accounts.operations import update_account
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
    ) and "Prices fell." in mail.get_content()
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
    assert mail.get_content_type() == "text/plain" and answer.split() == mail.get_content().split()[:5]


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

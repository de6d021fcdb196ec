"""The signed link in a question's message, from the mailbox to the resumed run."""

import logging
import re

import pytest
from aiohttp import web
from django.db import OperationalError
from django.test import Client

from horus.accounts.models import Account
from horus.accounts.operations import update_account
from tasks_app.models import Job, Run, Step
from tasks_app.targets.delivery.channels import create_channel
from tests.support.racing import at_once
from tests.support.servers.model_server import Call, Say

BUY, SELL = (Call("ask_human", {"question": question}) for question in ("Buy?", "Sell?"))


def paths_in(text):
    return re.findall(r"http://127\.0\.0\.1:8765(/answer/\w+)", text)


@pytest.fixture
def mailed(assistant, api, owner, mailbox):
    """Gives the answer links in the newest mail."""
    assistant.profile(tools=["ask_human"], instructions="Confidential")
    assistant.client = api(owner)
    assistant.id = assistant.add_schedule("Confidential", prompt="Confidential", deliver_to=["email"])
    return lambda: paths_in(mailbox.messages[-1].get_body(["plain"]).get_content())


def test_a_link_shows_one_question_and_decides_it_once_on_a_press(assistant, mailed):
    visitor = Client(enforce_csrf_checks=True)
    run = assistant.run(BUY, SELL, Say("Done."))
    (first,) = mailed()

    # As a mail scanner would.
    assert visitor.head(first).status_code == visitor.get(f"{first}?answer=Yes").status_code == 200
    page = visitor.get(first)
    assert "Buy?" in page.text and not re.search("Confidential|owner|helper", page.text) and not page.cookies
    assert visitor.post(first).status_code == 400
    for wrong in (first[:-1], first[:-1] + "x", first[:40] + "0" * 32, "/answer/é"):
        assert visitor.post(wrong, {"answer": "Yes"}).status_code == 410
    assert assistant.outcome(run)["question"] == "Buy?"

    presses = at_once([lambda: Client().post(first, {"answer": "Yes"}).status_code] * 3)
    assert sorted(presses) == [200, 410, 410]
    assert assistant.outcome(run)["question"] == "Sell?"
    assert assistant.server.requests[-1].tool_results == ["Yes"]
    old = visitor.post(first, {"answer": "Yes"})
    assert old.status_code == 410 and not re.search("Buy|Sell", old.text + visitor.get(first).text)
    assert assistant.outcome(run)["question"] == "Sell?"

    assert visitor.post(mailed()[0], {"answer": "No"}).status_code == 200
    assert assistant.outcome(run)["output"] == "Done."
    names = [step["name"] for step in assistant.steps(run)]
    assert names.count("Answered from the emailed link by owner") == 2


def test_the_schedule_says_who_gets_a_link_and_can_take_it_back(assistant, mailed, owner, receiver):
    create_channel({"name": "team", "url": f"json://127.0.0.1:{receiver.port}/team"})
    Account.objects.update(kind="operator")
    assistant.edit(deliver_to=["email", "team", receiver.url()])
    sent = {}
    for choice in ("email", "none", "all"):
        assistant.edit(answer_links=choice)
        run = assistant.run(BUY)
        sent[choice] = [mailed(), *(paths_in(receiver.at(at)[-1].body.decode()) for at in ("/team", "/hook"))]
    counts = {choice: list(map(len, links)) for choice, links in sent.items()}
    assert counts == {"email": [1, 0, 0], "none": [0, 0, 0], "all": [1, 1, 1]}
    assert "/answer/" not in str(list(Job.objects.values()))

    (emailed,), (shared,), _ = sent["all"]

    def working():
        return [Client().get(path).status_code == 200 for path in (emailed, shared)]

    for choice, expected in [("none", [False, False]), ("email", [True, False]), ("all", [True, True])]:
        assistant.edit(answer_links=choice)
        assert working() == expected
    update_account(owner, {"email": "new@example.com"})
    assert working() == [False, True]
    update_account(owner, {"active": False})
    assert working() == [False, False]
    update_account(owner, {"active": True})
    Client().post(shared, {"answer": "Yes"})
    assert "Answered by (someone with the link)" in [step["name"] for step in assistant.steps(run)]


def test_a_link_that_a_receiver_repeats_is_neither_stored_nor_logged(
    assistant, mailed, mailbox, receiver, caplog
):
    async def refuse(request):
        return web.Response(status=400, text=f"Refused {paths_in(receiver.requests[-1].body.decode())}")

    create_channel({"name": "team", "url": f"json://127.0.0.1:{receiver.port}/hook"})
    Account.objects.update(kind="operator")
    receiver.script("/hook", refuse)
    mailbox.refusals, mailbox.refusal = (
        1,
        lambda mail: f"550 Refused {paths_in(mail.get_body(['plain']).get_content())}",
    )
    assistant.edit(deliver_to=["email", "team", receiver.url()], answer_links="all")
    assistant.run(BUY)

    failed = Run.objects.filter(kind="http", status="failed", attempt=1)
    replies = [str(reply) for reply in failed.values_list("output", "error")]
    logged = [record.message for record in caplog.records if record.name != "apprise"]
    assert ["/answer/" in reply for reply in replies] == [True] * 3
    assert not re.search(r"/answer/\w{33}", str([replies, *Step.objects.values(), *logged]))


def test_a_link_is_not_logged_when_its_page_fails(db, monkeypatch, caplog):
    def fail(token):
        raise OperationalError("The database is down.")

    monkeypatch.setattr("horus_server.member.answer.invitation_of", fail)
    with caplog.at_level(logging.ERROR):
        assert Client(raise_request_exception=False).get("/answer/abc123").status_code >= 500
    assert "/answer/" in caplog.messages[-1] and "abc123" not in caplog.text


def test_a_schedule_admin_cannot_share_a_colleagues_decisions(api, manager, shop):
    made = api(shop).post("/schedules", {"name": "sync", "cron": "@daily", "task": "echo"})
    path = f"/schedules/{made.json()['id']}"
    assert api(manager).patch(path, {"answer_links": "all"}).status_code == 403
    assert api(manager).patch(path, {"answer_links": "none"}).json()["answer_links"] == "none"

    for name in ("team", "own"):
        create_channel({"name": name, "url": f"json://127.0.0.1/{name}"})
    assert api(shop).patch(path, {"answer_links": "all", "deliver_to": ["team"]}).status_code == 200
    refused = api(manager).patch(path, {"deliver_to": ["team", "own"]})
    assert refused.status_code == 403 and "answer links" in refused.json()["detail"]
    assert api(manager).patch(path, {"name": "renamed", "deliver_to": []}).status_code == 200

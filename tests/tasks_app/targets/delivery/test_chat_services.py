"""What the real Apprise sends to each chat service."""

import io
import logging
import random
import re

import pytest

from tasks_app.targets.delivery import services
from tasks_app.targets.delivery.channels import create_channel
from tasks_app.targets.delivery.formats import Content
from tests.support.servers.chat_services import SERVICES, Chat
from tests.support.servers.model_server import Say

LINK = "https://horus.example/#/runs/1"
REPORT = "**Tea** fell. See [the list](https://shop.example/@tea), or ask bob@shop.example."
ACTIVE = [
    *("@everyone", "@here", "a@channel", "/@all", "@**all**", "@bob", "<@U123>", "<@&42>", "&#64;everyone"),
    *("<!channel>", r"<\!channel>", "[x](!channel)", "[x](<!channel>)", "<users/all>", "[x](users/all)"),
    *(
        "<script>x</script>",
        "<img src=https://t.example/p.png>",
        "[x](javascript:x)",
        "\n[r]: javascript:x\n",
    ),
    *("![x](https://t.example/p.png)", "![x][r]"),
]
NOISE = ["`", "```\n", "\\", "*", "[", "]", "<", "!", "@", "\n\n", " ", "> ", "word " * 150]
IS_ACTIVE = re.compile(
    r"@(everyone|here|channel|all\b|\*\*all|&42|U123)|(?<![\w/])@bob|<(!channel|users/|script|img)"
)
IS_ACTIVE_MARKDOWN = re.compile(r"!\[|\][(:]\s*javascript|&#64;")


@pytest.fixture
def chat(name, receiver, monkeypatch):
    return Chat(name, receiver, monkeypatch)


@pytest.mark.parametrize(
    ("name", "bold", "link"),
    [
        ("discord", "**Tea**", "[the list](https://shop.example/@tea)"),
        ("mattermost", "**Tea**", "[the list](https://shop.example/@tea)"),
        ("rocket", "**Tea**", "[the list](https://shop.example/@tea)"),
        ("slack", "\n*Tea* fell", "<https://shop.example/@tea|the list>"),
        ("google", "\n*Tea* fell", "<https://shop.example/@tea|the list>"),
        ("telegram", "<b>Tea</b>", '<a href="https://shop.example/@tea">the list</a>'),
        ("ntfy", "\nTea fell", "the list (https://shop.example/@tea)"),
    ],
)
def test_a_report_has_the_services_own_formatting(chat, bold, link):
    assert services.send(chat.url, Content("Prices", REPORT, links={"Open": LINK})) is None
    (message,) = chat.messages
    assert [part for part in ("Prices", bold, link, "bob@shop.example", LINK) if part not in message] == []
    # Discord is told not to fetch what links point at, and nobody is sent an icon to load.
    assert chat.bodies[0].get("flags", 4) == 4 and "github" not in str(chat.bodies)


@pytest.mark.parametrize("name", SERVICES)
@pytest.mark.parametrize("is_markdown", [True, False])
def test_a_long_report_is_split_and_nothing_is_lost(chat, name, is_markdown):
    lines = [f"Row{number}x is **1 < 2** & more." for number in range(SERVICES[name].limit // 15)]
    assert services.send(chat.url, Content("Prices", "\n".join(lines), is_markdown, {"Open": LINK})) is None
    assert len(chat.messages) > 1 and LINK in chat.messages[-1]
    assert re.findall(r"Row(\d+)x", "".join(chat.messages)) == [str(number) for number in range(len(lines))]


@pytest.mark.parametrize("name", ["discord"])
def test_code_that_is_split_stays_code(chat):
    services.send(chat.url, Content("Prices", "Before\n```py\n" + "x = a * b * c\n" * 360 + "```\nAfter"))
    assert [message.count("```") for message in chat.messages] == [2, 2, 2]
    assert chat.messages[-1].startswith("Prices (3/3)\r\n```\n") and chat.messages[-1].endswith("```\nAfter")


@pytest.mark.parametrize("name", ["discord"])
def test_a_report_too_long_for_a_room_is_cut_and_keeps_its_link(chat):
    services.send(chat.url, Content("Prices", "A row.\n" * 100_000, links={"Open": LINK}))
    assert len(chat.messages) == 10 and "[cut: " in "".join(chat.messages) and LINK in chat.messages[-1]


@pytest.mark.parametrize("name", SERVICES)
def test_no_text_mentions_runs_or_loads_anything(chat, name):
    choices = random.Random(7).choices
    texts = [" ".join(ACTIVE), *("".join(choices(ACTIVE + NOISE * 2, k=80)) for _ in range(3))]
    for text in texts:
        for is_markdown in (True, False):
            services.send(chat.url, Content(" ".join(text.split())[:200], text, is_markdown))
    sent = "\n".join(chat.messages)
    assert len(chat.messages) >= 2 * len(texts) and IS_ACTIVE.findall(sent) == []
    assert name == "telegram" or IS_ACTIVE_MARKDOWN.findall(sent) == []


@pytest.mark.parametrize("name", SERVICES)
def test_a_refusal_has_the_services_reason_without_the_token(chat, monkeypatch):
    log = io.StringIO()
    monkeypatch.setattr(logging.root, "handlers", [logging.StreamHandler(log)])
    chat.refuse(403, {"message": f"The bot was removed from {chat.url}"})
    reason = services.send(chat.url, Content("Prices", REPORT))
    assert "403" in reason and "The bot was removed" in reason
    assert "secret" not in reason + log.getvalue()


@pytest.mark.parametrize("name", ["discord"])
def test_the_owner_reads_the_reason_in_the_deliverys_run(assistant, chat):
    create_channel({"name": "team", "url": chat.url})
    chat.refuse(404, {"message": "Unknown Webhook"})
    assistant.edit(deliver_to=["team"])
    assistant.run(Say(REPORT))
    (error,) = (run["error"] for run in assistant.client.get("/runs?status=failed").json()["runs"])
    assert error.startswith("The channel team did not take the message.") and "Unknown Webhook" in error

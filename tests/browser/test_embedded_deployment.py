"""The element in a host product, before PostgreSQL, separate processes, a mail server and a login's JWTs."""

import json
import re
import time

import jwt
from cryptography.hazmat.primitives.asymmetric import ec
from jwt.algorithms import ECAlgorithm
from playwright.sync_api import expect

from tests.browser.conftest import watched_page
from tests.browser.steps import button, shows
from tests.support.servers.mailbox import Mailbox
from tests.support.servers.model_server import Call, Say
from tests.support.waiting import wait_for

HOST_PAGE = """<!doctype html>
<html lang="en"><title>Host</title><link rel="icon" href="data:,">
<script type="module" src="%(horus)s/static/member/horus-schedules.js"></script>
<horus-schedules api="%(horus)s/api"></horus-schedules>
<script>
  const element = document.querySelector("horus-schedules");
  let token = "%(expired)s";
  element.credentials = (why) => (token = why?.refused ? "%(fresh)s" : token);
  element.setAttribute("route", location.hash.slice(1));
</script>"""


def log_in(receiver, horus_url):
    """Serves the host's keys and its page, whose first token has expired."""
    key = ec.generate_private_key(ec.SECP256R1())
    receiver.script("/jwks", (200, None, json.dumps({"keys": [ECAlgorithm.to_jwk(key.public_key(), True)]})))
    claims = {
        "sub": "reader",
        "iss": "host",
        "aud": "horus",
        "roles": "member",
        "email": "reader@example.com",
    }
    lives = {"expired": -600, "fresh": 600}
    tokens = {
        name: jwt.encode(claims | {"exp": time.time() + life}, key, "ES256") for name, life in lives.items()
    }
    receiver.script("/app", (200, {"Content-Type": "text/html"}, HOST_PAGE % {"horus": horus_url, **tokens}))


def test_a_hosts_user_goes_from_a_webhook_to_a_report_by_mail(scaled, browser, receiver, model_server):
    host = receiver.url("")
    log_in(receiver, scaled.url)
    model_server.script("tiny", Call("ask_human", {"question": "Ship order 7?"}), Say("It is **shipped**."))
    with Mailbox() as mailbox, watched_page(browser, host, {host, scaled.url}, ["status of 401"]) as page:
        scaled.env |= {
            "EMAIL_URL": f"smtp://127.0.0.1:{mailbox.port}",
            "HORUS_PUBLIC_URL": scaled.url,
            "HORUS_CORS_ORIGINS": host,
            "HORUS_LINK_TEMPLATE": f"{host}/app#{{route}}",
            "HORUS_JWT_JWKS_URL": receiver.url("/jwks"),
            "HORUS_JWT_ISSUER": "host",
            "HORUS_JWT_AUDIENCE": "horus",
        }
        scaled.migrate()
        scaled.start("web", "beat", "worker")
        model = {"model": "tiny", "base_url": model_server.openai_url, "input_price": 1000, "output_price": 0}
        scaled.api("POST", "/agents", {"name": "helper", "tenants": ["*"], "tools": ["ask_human"], **model})

        page.goto("/app")
        button(page, "New schedule").click()
        page.get_by_label("Name").fill("Orders")
        page.get_by_label("On a clock").uncheck()
        page.get_by_label("By webhook").check()
        page.get_by_label("Prompt").fill("Handle this order.")
        button(page, "Create schedule").click()
        shows(page, "It is not shown again.")
        url, secret = (page.get_by_label(label).input_value() for label in ("Webhook address", "Secret"))
        assert scaled.request("POST", url.removeprefix(scaled.url), {"order": 7}, secret)[0] == 202
        wait_for(lambda: mailbox.messages, 60, lambda: scaled.logs[-3000:])

        button(page, "Done").click()
        expect(page.locator(".trouble")).to_contain_text("Ship order 7?")
        button(page, "Respond").click()
        page.get_by_label("Your answer").fill("Yes")
        page.keyboard.press("Enter")
        shows(page, "shipped")
        wait_for(lambda: len(mailbox.messages) == 2, 60, lambda: scaled.logs[-3000:])
        assert mailbox.recipients == ["reader@example.com"] * 2

        page.goto("about:blank")
        page.goto(re.search(f"{host}\\S+", mailbox.messages[1].get_body(["plain"]).get_content())[0])
        expect(page.locator(".markdown strong")).to_have_text("shipped")
        button(page, "Open run").click()
        shows(page, '"order": 7')

        page.locator("horus-schedules").evaluate("(element) => element.setAttribute('route', 'usage')")
        with page.expect_download() as download:
            button(page, "Download CSV").click()
        assert "Orders" in download.value.path().read_text()
    assert "Traceback" not in scaled.logs

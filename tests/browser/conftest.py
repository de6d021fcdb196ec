"""Chromium, driven by Playwright, against pytest-django's live server."""

import os
import shutil
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from django.conf import settings
from django.test import Client
from playwright.sync_api import expect, sync_playwright

from tests.settings import DATABASE_VENDOR
from tests.support.skipping import require

# Chromium would otherwise call its maker's servers.
FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
TIMEOUT_MS = 20_000


def pytest_collection_modifyitems(config, items):
    """Pages are the same on either database, so one pass is enough, but for a test that deploys Horus."""
    if DATABASE_VENDOR == "postgresql":
        here = (item for item in items if item.path.is_relative_to(Path(__file__).parent))
        ours = [item for item in here if "scaled" not in item.fixturenames]
        config.hook.pytest_deselected(items=ours)
        items[:] = [item for item in items if item not in ours]


@pytest.fixture(scope="module")
def browser():
    """Playwright keeps an event loop running in this thread, which other modules' tests must not meet."""
    chromium = shutil.which("chromium")
    require("Chromium", chromium)
    expect.set_options(timeout=TIMEOUT_MS)
    with pytest.MonkeyPatch.context() as patch, sync_playwright() as playwright:
        patch.setitem(os.environ, "DJANGO_ALLOW_ASYNC_UNSAFE", "1")
        yield playwright.chromium.launch(executable_path=chromium, args=FLAGS)


@pytest.fixture
def origins(live_server):
    """Where the page may send requests. A test that serves another origin adds it."""
    return {live_server.url}


@pytest.fixture
def expected_errors():
    """Parts of console errors that a test provokes. Chromium logs each 4xx, as "status of 400"."""
    return []


@pytest.fixture
def page(browser, live_server, transactional_db, origins, expected_errors):
    with watched_page(browser, live_server.url, origins, expected_errors) as page:
        yield page


@contextmanager
def watched_page(browser, url, origins, expected_errors):
    """A page that fails its test on a console error, an exception, or a request to a foreign origin."""
    context = browser.new_context(base_url=url, locale="en-GB", timezone_id="UTC")
    context.set_default_timeout(TIMEOUT_MS)
    problems = []

    def is_foreign(url):
        parts = urlsplit(url)
        return f"{parts.scheme}://{parts.netloc}" not in origins

    def stop(route):
        problems.append(f"A request to {route.request.url}")
        route.abort()

    def note(message):
        if message.type == "error" and not any(part in message.text for part in expected_errors):
            problems.append(f"{message.text} ({message.location['url']})")

    context.route(is_foreign, stop)
    context.on("console", note)
    context.on("weberror", lambda failure: problems.append(f"Uncaught: {failure.error}"))
    yield context.new_page()
    context.close()
    assert problems == []


@pytest.fixture
def sign_in(page, live_server):
    """`sign_in(account)` gives the page that account's session."""

    def sign_in(account):
        client, name = Client(), settings.SESSION_COOKIE_NAME
        client.force_login(account)
        page.context.add_cookies(
            [{"name": name, "value": client.cookies[name].value, "url": live_server.url}]
        )

    return sign_in

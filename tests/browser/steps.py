"""What several tests do on the members' page and in the console."""

from playwright.sync_api import expect

from schedules.operations import create_schedule
from tasks_app.targets.agent.profiles import create_agent


def add_agent(model_server, **fields):
    """Its model is "tiny", at a cent for ten tokens in and nothing for those out."""
    prices = {"input_price": 1000, "output_price": 0}
    model = {"model": "tiny", "base_url": model_server.openai_url, **prices}
    return create_agent({"name": "helper", "tenants": ["*"], **model, **fields})


def add_schedule(owner, name="Briefing", **fields):
    target = {} if fields.keys() & {"task", "handler_url"} else {"agent": "helper", "prompt": "What is new?"}
    return create_schedule(owner, {"name": name, "cron": "0 7 * * *", **target, **fields})


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def shows(page, text):
    expect(page.get_by_text(text).filter(visible=True).first).to_be_visible()


def work(page, worker):
    """Waits until the page shows that a run is queued, then executes it."""
    shows(page, "Queued")
    worker.drain()


def link(page, name):
    """One in the page's own content, and not in the console's sidebar."""
    return page.locator("#main").get_by_role("link", name=name, exact=True)


def fact(page, label):
    """The value under a label, on a page of the console."""
    return page.locator(f'dt:text-is("{label}") + dd').first

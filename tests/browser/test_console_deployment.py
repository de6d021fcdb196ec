"""The console before PostgreSQL, with its beat and worker in processes of their own."""

from playwright.sync_api import expect

from tests.browser.conftest import watched_page
from tests.browser.steps import button, fact, shows


def test_a_schedule_is_made_in_the_form_run_and_read(scaled, browser, receiver):
    receiver.script("/hook", (200, {}, b"12 rows synced"))
    scaled.migrate()
    scaled.horus("account", "password", "admin", input="correct horse\n")
    scaled.start("web", "beat", "worker")
    with watched_page(browser, scaled.url, {scaled.url}, []) as page:
        page.goto("/admin/login/")
        page.get_by_label("Name").fill("admin")
        page.get_by_label("Password").first.fill("correct horse")
        page.keyboard.press("Enter")
        expect(page.locator("section", has_text="Beats and workers").locator(".h-badge")).to_have_text(
            ["alive", "alive"]
        )

        page.get_by_role("link", name="New schedule").first.click()
        page.get_by_label("Name").fill("Sync stock")
        page.get_by_label("Expression").fill("0 7 29 2 *")
        page.get_by_label("Kind").select_option(label="Callback")
        page.locator("#id_handler_url").fill(receiver.url())
        button(page, "Save").click()
        button(page, "Run now").click()
        shows(page, "Queued a run of Sync stock.")

        page.goto("/admin/tasks_app/run/")
        page.get_by_role("link", name="attempt 1").click()
        expect(fact(page, "State")).to_have_text("succeeded")
        shows(page, "12 rows synced")
    assert len(receiver.requests) == 1 and "Traceback" not in scaled.logs

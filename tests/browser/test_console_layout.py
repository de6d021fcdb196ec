"""The widest pages, with markup in every name, on a phone in the dark."""

from horus.accounts.models import Account
from horus_server.console.formats import address
from tasks_app.models import Usage
from tests.browser.accessibility import overflows, serious_violations
from tests.horus_server.console.rows import add_rows

HOSTILE = '<img src="https://tracker.example/a.png" onerror="window.ran = 1"><script>window.ran = 1</script>'


def test_pages_fit_a_phone_pass_axe_and_keep_markup_as_text(page, sign_in, operator):
    add_rows(HOSTILE)
    sign_in(operator)
    page.set_viewport_size({"width": 390, "height": 800})
    page.emulate_media(color_scheme="dark")
    owner = Account.objects.get(name=HOSTILE)
    for screen in (
        "/admin/",
        "/admin/budgets/",
        address(Usage, by="schedule,tenant", agent=HOSTILE),
        address(Account, "erase", owner.pk),
    ):
        page.goto(screen)
        assert "<script>" in page.text_content("#main") and page.evaluate("() => window.ran") is None, screen
        assert serious_violations(page) == [] and not overflows(page), screen

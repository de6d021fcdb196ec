"""What axe-core finds on a page."""

from axe_playwright_python.sync_playwright import Axe

_GRAVE = ("serious", "critical")
# Its preloading fetches stylesheets by script, which a strict Content-Security-Policy reports.
_OPTIONS = {"resultTypes": ["violations"], "preload": False}


def serious_violations(page):
    """One line for each element at fault, in the page as it stands. Assert that the list is empty."""
    return [
        f"{violation['id']}: {node['html'][:200]} {node['failureSummary']}"
        for violation in Axe().run(page, options=_OPTIONS).response["violations"]
        if violation["impact"] in _GRAVE
        for node in violation["nodes"]
    ]


def overflows(page):
    """Whether the page has to be scrolled sideways."""
    return page.evaluate("() => document.documentElement.scrollWidth > innerWidth")

from tests.browser.accessibility import overflows, serious_violations


def test_the_checks_notice_a_bad_page(page):
    page.set_content('<html lang="en"><title>Bad</title><main style="width: 9000px"><button></button></main>')
    assert [line.partition(":")[0] for line in serious_violations(page)] == ["button-name"]
    assert overflows(page)

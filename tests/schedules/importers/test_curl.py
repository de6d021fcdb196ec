import subprocess
from shutil import which

import pytest

from tests.support.skipping import require

URL = "https://shop.example/cron"
REQUESTS = (
    "-fsS {url}?a=1 >/dev/null 2>&1",
    "-s -o /dev/null '{url}?a=1&b=x%20y' -H 'X-Key: ${{abc}}' -A nightly",
    "-sI {url}",
    "-sXPOST {url}",
    "-s -d a=1 --data 'b=two words' -u me:secret --url {url}",
    """-s -X PUT -H 'content-type: application/json' --data-raw "{{\\"città\\": 1}}" {url}""",
    """-s --json '{{"a": 1}}' {url}""",
    "--silent --request DELETE {url}",
)


def test_a_callback_makes_the_request_that_curl_makes(importer, move_in, receiver):
    require("curl", which("curl") is not None)
    commands = [f"curl {request.format(url=receiver.url())}" for request in REQUESTS]
    imported = importer.crontab("".join(f"@daily {command}\n" for command in commands).replace("%", "\\%"))
    run = move_in(imported)

    for command, schedule in zip(commands, imported.schedules, strict=True):
        subprocess.run(command, shell=True, check=True, capture_output=True, env={"PATH": "/usr/bin:/bin"})
        assert "task" not in schedule
        assert run(schedule["name"])["status"] == "succeeded"
        by_curl, by_horus = receiver.requests[-2:]
        assert (by_horus.method, by_horus.target, by_horus.body) == (
            by_curl.method,
            by_curl.target,
            by_curl.body,
        )
        for name, value in by_curl.headers.items():
            assert by_horus.headers[name] == value or value.startswith("curl/"), command
    assert len(receiver.requests) == 2 * len(REQUESTS)


@pytest.mark.parametrize(("options", "seconds"), [("", 3600), ("-m 9.5", 10), ("--max-time 0", 3600)])
def test_the_timeout_is_curls_or_else_an_hour(importer, options, seconds):
    assert importer.crontab(f"@daily /usr/bin/curl {options} {URL}").only["timeout_secs"] == seconds


@pytest.mark.parametrize(
    ("arguments", "why"),
    [
        (f"-fsSL {URL}", "nothing like -L"),
        (f"-k {URL}", "nothing like -k"),
        (f"--retry 3 {URL}", "nothing like --retry"),
        (f"{URL} -H", "nothing like --header"),
        (f"{URL} | sh", "needs a shell"),
        (f"{URL} >> /var/log/sync.log", "needs a shell"),
        (f"{URL}?a=1&b=2", "needs a shell"),
        (f'-H "X-Key: $KEY" {URL}', "needs a shell"),
        (f"'{URL}", "needs a shell"),
        (f"-o report.csv {URL}", "saves the reply"),
        (f"-d @report.csv {URL}", "sends a file"),
        (f"-X GET -d a=1 {URL}", "its method"),
        (f"-X PURGE {URL}", "its method"),
        (f"-H 'Host: other.example' {URL}", "Host is reserved"),
        (f"-H 'Accept:' {URL}", "removes one"),
        (f"-u me {URL}", "asks for a password"),
        (f"{URL} {URL}", "one plain URL"),
        (f"'{URL}/[1-3]'", "one plain URL"),
        ("shop.example", "must start with http"),
        ("https://me:secret@shop.example/", "must not contain credentials"),
    ],
)
def test_any_other_curl_line_stays_a_command(importer, arguments, why):
    imported = importer.crontab(f"@daily curl {arguments}")

    assert imported.only["payload"] == {"command": f"curl {arguments}"}
    assert why in imported.notes.splitlines()[0]


def test_a_proxy_keeps_curl_a_command(importer):
    imported = importer.crontab(f"https_proxy=http://proxy.example\n@daily curl {URL}")

    assert imported.only["task"] == "horus.shell"
    assert "https_proxy is set" in imported.notes

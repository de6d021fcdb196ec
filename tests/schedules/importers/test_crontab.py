import io
import re
import sys

import pytest

from tests.support.deployment import ROOT

GOOD = "0 0 * * * true\n"
CLEAN = """\
# Nightly work
GREETING = "  привет  "
30 2 * * 1-5 /opt/备份.sh --to "$HOME/نسخ"
@hourly curl -fsS https://shop.example/cron/sync
CRON_TZ=Asia/Tokyo
0 9 1 * * cat%héllo%
"""


def test_a_job_comes_out_disabled_with_one_attempt_a_long_timeout_and_no_catching_up(importer):
    imported = importer.crontab("30 2 * * 1-5 /usr/local/bin/backup.sh --all # nightly\n")

    assert imported.only == {
        "name": imported.only["name"],
        "cron": "30 2 * * 1-5",
        "timezone": "Europe/Rome",
        "task": "horus.shell",
        "payload": {"command": "/usr/local/bin/backup.sh --all # nightly"},
        "timeout_secs": 86_400,
        "catch_up_policy": "skip",
        "overlap": "skip",
        "max_attempts": 1,
        "enabled": False,
    }
    assert "HORUS_SHELL_HANDLER=true" in imported.notes
    assert "Imported 1 of 1 jobs" in imported.notes
    assert "line 1" not in imported.notes


@pytest.mark.parametrize(
    "content",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\n\n \t\n"),
        CLEAN.replace("\n", " \t\n\t "),
        CLEAN.replace("30 2 * * 1-5 ", "30\t2\t*  *\t1-5\t\t").replace("@hourly ", "@hourly\t"),
        CLEAN.replace("Nightly work", "夜間\u2028の仕事"),
        CLEAN.rstrip(),
    ],
    ids=["bom", "crlf", "blank lines", "padding", "tabs", "other scripts", "no last newline"],
)
def test_an_untidy_file_gives_the_same_result_as_a_clean_one(importer, content):
    clean = importer.crontab(CLEAN)

    assert clean.schedules[0]["payload"] == {
        "command": '/opt/备份.sh --to "$HOME/نسخ"',
        "env": {"GREETING": "  привет  "},
    }
    assert importer.crontab(content).text == clean.text


def test_variables_hold_from_their_line_on_and_are_not_expanded(importer):
    first, second, third = importer.crontab(
        f"{GOOD}A=1\nPATH = $HOME/bin:/bin # mine\n'B'=''\n@daily C=3 run\nA='it''s'\n{GOOD}"
    ).schedules

    assert "env" not in first["payload"]
    assert second["payload"] == {
        "command": "C=3 run",
        "env": {"A": "1", "PATH": "$HOME/bin:/bin # mine", "B": ""},
    }
    assert third["payload"]["env"]["A"] == "it''s"


def test_cron_tz_sets_the_zone_and_tz_only_reaches_the_command(importer):
    imported = importer.crontab(f"CRON_TZ=Asia/Tokyo\n{GOOD}CRON_TZ=\nTZ=UTC\n{GOOD}CRON_TZ=Mars\n{GOOD}")

    assert [schedule["timezone"] for schedule in imported.schedules] == ["Asia/Tokyo", "Europe/Rome"]
    assert imported.schedules[1]["payload"]["env"] == {"TZ": "UTC"}
    assert re.search(r"Check: line 5 .*TZ is passed to the command", imported.notes)
    assert re.search(r"Left out: line 7 .*'Mars' is not a known time zone", imported.notes)


def test_a_zone_is_never_guessed(importer):
    assert importer("crontab", f"CRON_TZ=UTC\n{GOOD}").only["timezone"] == "UTC"
    assert "line 1. Give --timezone" in importer.refused("crontab", GOOD)
    assert "--timezone: 'Rome' is not" in importer.refused("crontab", GOOD, "--timezone", "Rome")


@pytest.mark.parametrize(
    ("text", "command", "stdin"),
    [
        (r"date +\%F", "date +%F", None),
        ("date +%F", "date +", "F\n"),
        (r"cat%one%%100\% \n%", "cat", "one\n\n100% \\n\n"),
        (r"echo \\%in", r"echo \\", "in\n"),
        ("cat%", "cat", None),
        ("-n backup", "backup", None),
    ],
)
def test_a_percent_sign_starts_the_input_unless_it_is_escaped(importer, text, command, stdin):
    payload = importer.crontab(f"@daily {text}").only["payload"]

    assert (payload["command"], payload.get("stdin")) == (command, stdin)


@pytest.mark.parametrize(
    ("timing", "cron", "is_listed"),
    [
        ("@ANNUALLY", "@annually", False),
        ("05 04 1,15 jan-mar 5-7", "05 04 1,15 jan-mar 5-7", False),
        ("0 0 */2 jul sun", "0 0 */2 jul sun", False),
        ("-0 0 * * *", "0 0 * * *", False),
        ("*/90 * * * *", "*/60 * * * *", True),
        ("5/20 * * * *", "5/20 * * * *", True),
    ],
)
def test_timings_keep_the_meaning_that_cron_gives_them(importer, timing, cron, is_listed):
    imported = importer.crontab(f"{timing} true")

    assert (imported.only["cron"], "Check: line 1" in imported.notes) == (cron, is_listed)


@pytest.mark.parametrize(
    ("line", "why"),
    [
        ("@reboot start", "@reboot names no time"),
        ("@fortnightly start", "not a known alias"),
        ("0 22-2 * * * start", "runs backwards"),
        ("0 0 L * * start", "cron does not accept 'L'"),
        ("0 0 * * 1#2 start", "cron does not accept '1#2'"),
        ("0~30 * * * * start", "random values"),
        ("61 * * * * start", "not valid in the minute field"),
        ("0 0 30 2 * start", "can never fire"),
        ("* * * * * * start", "sixth time field"),
        ("0 0 * * *", "neither NAME=value"),
        ("@daily echo \0", "NUL"),
        ("```cron", "Markdown code fence"),
        ("0\xa03 * * * python3 tidy.py", "U+00A0 (no-break space)"),
        ("0 3 * * * \xa0tidy", "U+00A0 (no-break space)"),
        ("@daily %input", "no command"),
    ],
)
def test_a_job_that_cannot_be_carried_over_is_listed_and_stops_no_other(importer, line, why):
    imported = importer.crontab(f"{line}\n{GOOD}")

    assert imported.only["payload"] == {"command": "true"}
    assert re.search(f"^Left out: line 1.*{re.escape(why)}", imported.notes)
    assert "Imported 1 of 2 jobs" in imported.notes


@pytest.mark.parametrize(
    ("content", "why"),
    [
        (f"MAILTO=ops@shop.example\n{GOOD}", "MAILTO gets no mail"),
        (f"RANDOM_DELAY=30\n{GOOD}", "RANDOM_DELAY is not applied"),
        ("#\n@daily nohup server &", "in the background"),
        ("#\n@daily echo a\\\\b", "doubled backslash"),
    ],
)
def test_a_job_that_will_differ_is_listed(importer, content, why):
    assert re.search(f"^Check: line 2 .*{why}", importer.crontab(content).notes)


def test_system_files_have_a_user_column(importer):
    content = (
        "17 * * * * root\tcd / && run-parts /etc/cron.hourly\n@daily www-data php cron.php\n@daily root\n"
    )
    imported = importer.crontab(content, "--system")

    assert [schedule["payload"] for schedule in imported.schedules] == [
        {"command": "cd / && run-parts /etc/cron.hourly", "user": "root"},
        {"command": "php cron.php", "user": "www-data"},
    ]
    assert re.search("Left out: line 3 .*needs a user and then a command", imported.notes)
    assert importer.crontab(content, name="cron.d/shop").text == imported.text
    assert importer.crontab(content, name="etc/crontab").text == imported.text


@pytest.mark.parametrize("name", ["etc/crontab", "cron.d/shop"])
@pytest.mark.parametrize(
    "jobs",
    [["python3 /app/tidy.py"], ["tidy /app/cache"], ["/app/tidy.py --all"], ["root tidy", "php cron.php"]],
)
def test_the_path_alone_never_makes_a_word_a_user(importer, name, jobs):
    content = "".join(f"0 3 * * * {job}\n" for job in jobs)

    refusal = importer.horus.refused("import", "crontab", importer.file(content, name), "--timezone", "UTC")

    assert "Give --system if the file has a user column, or else --no-system." in refusal
    imported = importer.crontab(content, "--no-system", name=name)
    assert [schedule["payload"] for schedule in imported.schedules] == [{"command": job} for job in jobs]


def test_one_well_known_user_or_an_owner_settles_a_file_at_a_system_path(importer):
    system = importer.crontab("@daily root tidy\n@daily shop tidy\n", name="etc/crontab")
    owned = importer.crontab("@daily php cron.php\n", "--user", "shop", name="etc/crontab")

    assert [schedule["payload"]["user"] for schedule in system.schedules] == ["root", "shop"]
    assert owned.only["payload"] == {"command": "php cron.php", "user": "shop"}


def test_an_unknown_word_before_a_program_is_listed_as_a_possible_user(importer):
    content = "@daily shop /usr/bin/backup\n@daily nice /usr/bin/backup\n@daily tidy /var/cache\n"

    assert re.findall(r"Check: line (\d).*give --system", importer.crontab(content).notes) == ["1"]
    assert "Check:" not in importer.crontab(content, "--no-system").notes


def test_what_looks_like_a_user_column_is_not_guessed_at(importer):
    content = "@daily root -b plot.C\n"

    assert "Give --system" in importer.refused("crontab", content, "--timezone", "UTC")
    assert importer.crontab(content, "--no-system").only["payload"] == {"command": "root -b plot.C"}
    assert importer.crontab(GOOD, "--user", "shop").only["payload"]["user"] == "shop"


@pytest.mark.parametrize(
    ("command", "stem"),
    [
        ("/usr/local/bin/db_backup.sh -pSecret", "db-backup"),
        ("cd /srv/shop && DEBUG=0 .venv/bin/python manage.py clearsessions", "manage-clearsessions"),
        ("flock -n /tmp/sync.lock nice -n 10 php /var/www/sync.php", "sync"),
        ("test -x /usr/sbin/anacron || { cd / && run-parts /etc/cron.daily; }", "run-parts"),
        ("curl -s https://ping.example/0f8fad5b-d9cb-469f?key=secret", "ping-example"),
        ("/opt/रिपोर्ट.sh", "रिपोर्ट"),
        (":", "job"),
    ],
)
def test_a_name_says_what_runs(importer, command, stem):
    assert re.fullmatch(f"{stem}-[0-9a-f]{{6}}", importer.crontab(f"@daily {command}").only["name"])


def test_names_are_unique_and_do_not_depend_on_other_lines(importer):
    alone = importer.crontab("@daily backup\n").only["name"]
    names = list(importer.crontab("@hourly backup\n@daily backup -x\n@daily backup\n@daily backup\n").named)

    assert len(names) == 4
    assert names[2:] == [alone, f"{alone}-2"]


@pytest.mark.parametrize(
    ("content", "why"),
    [
        ("# Nothing yet\n", "It has no jobs."),
        (b"#\n@daily caf\xe9", "Line 2 is not UTF-8"),
        ("@daily " + "x" * 200_000, "Line 1 is longer than 128 KB"),
        ("#" * 33 * 1024 * 1024, "larger than 32 MB"),
    ],
    ids=["empty", "latin-1", "long line", "large"],
)
def test_an_unusable_file_gets_one_line_and_no_output(importer, content, why):
    assert why in importer.refused("crontab", content, "--timezone", "UTC")


def test_an_import_of_nothing_fails(importer, tmp_path):
    printed = importer.horus.attempt("import", "crontab", importer.file("@reboot start"), "--timezone", "UTC")

    assert (printed.code, printed.out) == (1, "")
    assert "no jobs that can be imported" in printed.err
    assert "No such file" in importer.horus.refused("import", "crontab", tmp_path / "missing")


def test_the_example_is_read_from_standard_input(importer, monkeypatch):
    example = (ROOT / "examples/importing/crontab").read_bytes()
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(example)))

    printed = importer.horus("import", "crontab", "-", "--timezone", "Europe/Rome")

    assert printed.out == importer.crontab(example).text
    assert "Imported 4 of 5 jobs" in printed.err

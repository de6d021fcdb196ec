import shlex

import pytest

from horus.cli import COMMANDS
from schedules.models import Schedule

CREATE = "schedule create x --cron @daily"
CALLBACK = f"{CREATE} --url https://shop.example/cron"


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("shedule", "There is no command shedule"),
        ("schedule lst", "No such command 'lst'"),
        ("schedule --", "Name a subcommand"),
        ("schedule list --bad", "No such option: --bad"),
        ("schedule --bad", "No such option: --bad"),
        ("schedule show", "Missing argument 'NAME'"),
        ("schedule list --limit 0", "--limit"),
        ("schedule list --owner", "--owner"),
        (f"{CREATE} --timeout soon", "--timeout"),
        ("task show 12", "not a valid UUID"),
        ("task list --status done", "--status"),
        ("serve --port x", "--port"),
        ("migrate --bad", "unrecognized arguments: --bad"),
        ("schedule show caf\udce9", "not valid UTF-8"),
        ("schedule preview '61 * * * *'", "EXPR: "),
        ("schedule preview @daily --count 101", "--count: "),
    ],
)
def test_a_usage_error_is_one_line_and_needs_no_database(horus_without_database, typed, cause):
    assert cause in horus_without_database.refused(*shlex.split(typed))


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("schedule create x --task echo", "--cron: Give --cron, --webhook or --after"),
        (CREATE, "Give exactly one target: --agent (with --prompt), --url or --task."),
        (f"{CREATE} --profile nobody --prompt hi", "--profile: There is no active agent"),
        (f"{CREATE} --agent=nobody --prompt hi", "--agent: There is no active agent"),
        (f"{CREATE} --url nowhere", "--url: "),
        (f"{CREATE} --task echo --method GET", "--method: It goes with --url,"),
        (f"{CREATE} --task echo --prompt hi", "--prompt: It goes with --agent,"),
        (f"{CALLBACK} --payload 1", "--payload: It goes with --task,"),
        (f"{CREATE} --task echo --payload {{", "--payload: It is not JSON"),
        (f"{CREATE} --task echo --payload NaN", "--payload: Numbers must be finite"),
        pytest.param(f"{CREATE} --task echo --payload {'[' * 20_000}", "--payload: It is nested", id="deep"),
        (f"{CREATE} --task echo --catch-up some", "--catch-up: "),
        (f"{CREATE} --task echo --retry-delay -1", "--retry-delay: "),
        (f"{CREATE} --task echo --max-attempts many", "--max-attempts: Give a number, or unlimited."),
        (f"{CALLBACK} --header secret", "--header: Write it as"),
        (f"{CALLBACK} --header 'A: 1' --header 'a: 2'", "--header: a is given twice"),
        ("schedule create '' --cron @daily --task echo", "NAME: "),
        (f"{CREATE} --task echo --owner nobody", "There is no account named nobody."),
        ("schedule edit x", "Give something to change"),
        ("schedule enable", "Give either"),
        ("schedule disable x --all", "Give either"),
        ("account create x --allow-callback nowhere", "--allow-callback: "),
        ("account create x --role ''", "--role: "),
        ("account create x --app --operator", "Give --app or --operator"),
        ("account edit admin --role a --no-roles", "Give --role or --no-roles"),
    ],
)
def test_a_refusal_names_what_was_typed_and_stores_nothing(horus, typed, cause):
    assert horus.refused(*shlex.split(typed)).startswith(cause)
    assert not Schedule.objects.exists()


def test_an_error_that_quotes_an_argument_cannot_steer_the_terminal(horus):
    assert horus.refused("schedule", "show", "a\x1b[2J\nb").endswith("named a\ufffd[2J b.")


@pytest.mark.parametrize("name", sorted(set(COMMANDS) - {"migrate"}))
def test_help_needs_no_database_and_omits_djangos_options(horus_without_database, name):
    shown = horus_without_database(name, "--help").out
    assert f"horus {name}" in shown
    assert "--settings" not in shown


def test_a_group_alone_shows_its_help(horus_without_database):
    shown = horus_without_database("schedule").out
    assert "Create, change, run and preview schedules." in shown
    assert shown == horus_without_database("schedule", "--help").out


@pytest.mark.parametrize("subcommand", ["create", "edit"])
def test_a_subcommands_help_needs_no_database(horus_without_database, subcommand):
    assert "--retry-delay" in horus_without_database("schedule", subcommand, "--help").out

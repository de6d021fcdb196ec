"""Turns a crontab's jobs into callbacks and shell commands."""

import re
from collections.abc import Mapping
from typing import Any

from schedules.importers import curl, user_column
from schedules.importers.cron_lines import Line, expression, read_lines, split_input
from schedules.importers.naming import name_of
from schedules.importers.report import LeftOut, Report, Unusable
from schedules.triggers.clock.cron import zone
from schedules.triggers.clock.policies import CatchUp, Overlap
from tasks_app.targets.handler.built_in import shell
from tasks_app.targets.inputs import DAY_SECONDS

_BACKGROUND = re.compile(r"(?<![&>\\])&[ \t]*$")


def convert(
    content: bytes, timezone: str | None, *, system: bool | None, user: str | None, system_path: bool = False
) -> Report:
    """`system` says whether there is a user column. Where it is None, a file that leaves doubt is refused."""
    report, lines, inferred = Report(), list(read_lines(content)), system is None
    if inferred:
        commands = {line.number: parts[1] for line in lines if (parts := line.split())}
        system = user_column.is_present(commands, system_path=system_path)
    for line in lines:
        if not (parts := line.split()):
            with report.job(f"line {line.number}"):
                raise LeftOut(line.why_no_job())
            continue
        timing, command = parts
        if not (line_zone := line.variables.get("CRON_TZ") or timezone):
            raise Unusable(
                f"No CRON_TZ gives the zone of line {line.number}. "
                "Give --timezone with the zone of the machine on which cron runs, such as Europe/Rome."
            )
        line_user = user
        if system and (match := user_column.COLUMN.fullmatch(command)):
            line_user, command = match["user"], match["command"]
        name = name_of(command, f"{timing} {line.variables.get('CRON_TZ', '')} {line_user or ''} {command}")
        with report.job(f"line {line.number} ({name})") as differences:
            if system and not line_user:
                raise LeftOut("A system crontab needs a user and then a command.")
            if inferred and not system and (word := user_column.possible_user(command)):
                differences.append(f"{word} is taken for a program. If it is a user, give --system.")
            clock = {"cron": expression(timing, differences), "timezone": zone(line_zone).key}
            target = _target(command, line_user, line, differences)
            policies = {"catch_up_policy": CatchUp.SKIP.value, "overlap": Overlap.SKIP.value}
            report.add(name, clock | target | policies)
            differences += _unheeded_variables(line.variables, timezone)
            _remark(report, target)
    return report


def _target(text: str, user: str | None, line: Line, differences: list[str]) -> dict[str, Any]:
    if text.startswith(("* ", "*\t")):
        raise LeftOut("It has a sixth time field, and cron takes five.")
    # These options of cronie and the BSDs govern only mail and logging.
    command, stdin = split_input(re.sub(r"^(-[nq][ \t]+)+", "", text))
    if not command:
        raise LeftOut("It has no command before its %.")
    if stdin:
        differences.append("As in cron, an unescaped % ends the command, and the rest is its input.")
    elif curl.COMMAND.match(command):
        try:
            return curl.as_callback(command, line.variables)
        except curl.NotSimple as why:
            differences.append(f"It stays a command and is not a callback, because {why}.")
    if "\\\\" in command:
        differences.append(
            "Its doubled backslash is kept. Some crons make one of the two; if yours does, remove one."
        )
    if _BACKGROUND.search(command):
        differences.append("What it leaves running in the background is killed when the worker stops.")
    env = {name: value for name, value in line.variables.items() if name != "CRON_TZ"}
    payload = {"command": command, "stdin": stdin, "user": user, "env": env}
    return {
        "task": shell.NAME,
        "payload": {name: value for name, value in payload.items() if value},
        "timeout_secs": DAY_SECONDS,
    }


def _unheeded_variables(variables: Mapping[str, str], timezone: str | None) -> list[str]:
    differences = []
    if variables.get("MAILTO"):
        differences.append(
            "MAILTO gets no mail. The output is kept with the run; see deliver_to and alert_to."
        )
    if variables.get("RANDOM_DELAY", "0") != "0":
        differences.append("RANDOM_DELAY is not applied; see jitter_secs.")
    if variables.get("CRON_TZ"):
        if variables["CRON_TZ"] != timezone:
            differences.append(
                "Its zone is CRON_TZ's. If your cron ignores that, as Debian's does, remove it."
            )
    elif variables.get("TZ", timezone) != timezone:
        differences.append(
            f"TZ is passed to the command, and does not set the times, which are in {timezone}."
        )
    return differences


def _remark(report: Report, target: Mapping[str, Any]) -> None:
    report.remark("cron starts a job even while its last run goes on. Horus skips that slot, and records it.")
    if "handler_url" in target:
        report.remark("A callback's run fails on any reply but a 2xx, with or without curl's --fail.")
    else:
        report.remark(
            "Commands run on the workers' machines. Set HORUS_SHELL_HANDLER=true for every process."
        )
        if "user" in target["payload"]:
            report.remark("A command with a user needs a worker that runs as that user, or as root.")
        else:
            report.remark("Commands run as the worker's user. To name the crontab's owner, give --user.")
    if "headers" in target or "?" in target.get("handler_url", "") or "env" in target.get("payload", {}):
        report.remark(
            "Variables, headers and queries are copied. Write ${NAME} for a secret before you commit."
        )

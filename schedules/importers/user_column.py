"""Whether a crontab names a user before each command. A wrong guess would run the wrong command."""

import re
from collections.abc import Mapping

from schedules.importers.report import Unusable

COLUMN = re.compile(r"(?P<user>[\w.$-]+)[ \t]+(?P<command>.+)")

# Names of accounts, and of no program that cron would start.
_USERS = re.compile(
    r"(root|nobody|www|www-data|apache|ubuntu|centos|debian|ec2-user|pi|admin|deploy|app"
    r"|postgres|munin|nagios|zabbix|tomcat)(?=[ \t])"
)
# Names of programs, and of no account.
_PROGRAMS = re.compile(
    r"((python|php|ruby|perl)[0-9.]*|(ba|da|z)?sh|node|npm|npx|java|uv|bundle|docker|curl|wget|rsync|find|echo"
    r"|cd|test|command|exec|env|nice|ionice|nohup|timeout|flock|chronic|sudo|su|sleep|run-parts|systemctl"
    r"|[\w-]+\.(sh|py|php))(?=[ \t])"
)
_CHOOSE = "Give --system if the file has a user column, or else --no-system."


def is_present(commands: Mapping[int, str], *, system_path: bool) -> bool:
    """Takes what follows the timing on each line. The content and the path must agree."""
    user, program = _first(_USERS, commands), _first(_PROGRAMS, commands)
    if not system_path:
        if user:
            raise Unusable(f"Line {user[0]} seems to name the user {user[1]} before its command. {_CHOOSE}")
        return False
    if program:
        raise Unusable(
            f"Its path is a system crontab's, but line {program[0]} has the program {program[1]} "
            f"where the user would be. {_CHOOSE}"
        )
    if commands and not user:
        raise Unusable(f"Its path is a system crontab's, but no line names a user such as root. {_CHOOSE}")
    return True


def possible_user(command: str) -> str | None:
    """An unknown word that stands before what is plainly a program, as in `alice /usr/bin/backup`."""
    match = COLUMN.fullmatch(command)
    if not match or _PROGRAMS.match(command):
        return None
    rest = match["command"]
    return match["user"] if _PROGRAMS.match(f"{rest} ") or re.match(r"/\S*(bin/|\.sh\b)", rest) else None


def _first(names: re.Pattern[str], commands: Mapping[int, str]) -> tuple[int, str] | None:
    return next(((number, name[0]) for number, text in commands.items() if (name := names.match(text))), None)

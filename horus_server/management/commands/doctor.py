from django.core.management import CommandError

from horus.core.cli import commands
from horus_server.monitoring import doctor


class Command(commands.Command):
    help = "Check a deployment and say what to do about each problem. Exits with 1 if there is one."

    def handle(self) -> None:
        problems = 0
        for subject, is_problem, text in doctor.findings():
            self.stdout.write(f"{'PROBLEM' if is_problem else 'ok':<9}{subject:<15}{text}")
            problems += is_problem
        if problems:
            raise CommandError(f"Found {problems} {'problem' if problems == 1 else 'problems'}.")

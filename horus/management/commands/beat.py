from horus import boot, services
from horus.core import commands


class Command(commands.Command):
    help = "Fire schedules and dispatch runs. Any number of beats may run at once."

    def handle(self) -> None:
        boot.check_scaled_out()
        services.run(services.beat())

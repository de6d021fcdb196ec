from horus.core.cli import commands
from horus.core.links import link
from horus_server.management.commands.serve import Host, Port
from horus_server.processes import boot, services, web


class Command(commands.Command):
    help = "Run the API and the console."

    def handle(self, host: Host = "127.0.0.1", port: Port = 8765) -> None:
        boot.check_scaled_out()
        service = services.web(web.listen(host, port))
        self.stdout.write(f"Horus is serving {link('/')}")
        self.stdout.flush()
        services.run(service)

import os
from typing import Annotated

from django.core.management import CommandError
from typer import Option

from horus.core.cli import commands


class Command(commands.Command):
    help = "Serve MCP on stdin and stdout, so that an assistant can manage the schedules of a key's account."

    def handle(
        self,
        url: Annotated[
            str | None,
            Option(
                "--url", metavar="URL", help="Horus's address. Default: HORUS_URL, or http://127.0.0.1:8765."
            ),
        ] = None,
        key: Annotated[
            str | None,
            Option(
                "--key", metavar="KEY", help="An API key. Prefer HORUS_API_KEY: others can see arguments."
            ),
        ] = None,
    ) -> None:
        if not (key or os.environ.get("HORUS_API_KEY")):
            raise CommandError("Give a key in HORUS_API_KEY or with --key. Make one with: horus key create")
        # These take a second to import, which --help need not wait for.
        from horus.client import Client
        from horus_server.mcp.server import serve

        try:
            horus = Client(url, key)
        except ValueError as error:
            raise CommandError(str(error)) from None
        with horus:
            serve(horus)

from typing import Annotated

from typer import Option

Owner = Annotated[str, Option("--owner", metavar="NAME", help="Act as this account.")]

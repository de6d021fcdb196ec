import horus


@horus.task("greet", accounts=["analyst"])
def greet(ctx: horus.Context, payload: object) -> str:
    return f"Running as {ctx.owner}, with the roles {', '.join(ctx.roles)}."

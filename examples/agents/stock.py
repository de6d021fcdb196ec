import horus

SHELVES = {"tea": 3, "coffee": 40}


@horus.tool
def count_stock(product: str) -> int:
    """Count how many of a product are in stock."""
    return SHELVES.get(product.lower(), 0)


@horus.tool
def reorder(ctx: horus.Context, product: str) -> str:
    """Order more of a product from the supplier."""
    ctx.log(f"Ordering {product} for {ctx.owner}.")
    return f"More {product} is on its way."

"""The tools of the soak's agent, and what its model asks of them."""

import random

from tests.soak.evidence import ToolCall

TOOLS = ("ship", "reserve", "refund", "discount")
REPEATABLE = ("reserve", "discount")
NEED_APPROVAL = ("refund", "discount")
ASK = "ask_human"
SHARES = {"ship": 40, "reserve": 20, "refund": 20, "discount": 10, ASK: 10}
# Holds the address at which the tools have their effects.
SHOP_VARIABLE = "SOAK_SHOP_URL"
LAST_WORDS = "All is done."


def plan_for(name):
    """The calls in each reply. No two are the same, so an effect shows which call it is of."""
    chance = random.Random(name)

    def call(order):
        (tool,) = chance.choices(list(SHARES), list(SHARES.values()))
        if tool == ASK:
            return ToolCall(tool, {"question": f"Where does order {order} of {name} go?"})
        return ToolCall(tool, {"customer": name, "order": order})

    return [
        [call(10 * step + place) for place in range(chance.choice([1, 1, 2, 3]))]
        for step in range(chance.randint(2, 5))
    ]

"""What every model call passes through: wait for the provider's limit, reserve, call, price, record.

`admission` is the way in. Its two callers are the loop of an agent and the meter.
"""

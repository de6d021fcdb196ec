"""What every model call passes through: wait for the provider's limit, reserve, call, price, record.

`admission` is the way in. Nothing here knows what a call says, or which protocol carries it.
"""

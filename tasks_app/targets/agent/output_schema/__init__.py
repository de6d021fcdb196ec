"""The JSON Schema that an agent's answer must fit."""

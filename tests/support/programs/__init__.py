"""Agents as people write them, which know nothing of Horus. Each makes its client as it is imported.

Each asks a question that takes a tool, then asks it as a stream, and then asks it once more.
"""

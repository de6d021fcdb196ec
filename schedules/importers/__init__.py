"""Turns other schedulers' jobs into a file for `horus apply`. Nothing here touches a database."""

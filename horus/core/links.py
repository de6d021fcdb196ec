"""Addresses of this deployment, as its users reach it."""

from django.conf import settings


def link(path: str) -> str:
    return f"{settings.HORUS_PUBLIC_URL or settings.HORUS_LISTENING_URL}{path}"

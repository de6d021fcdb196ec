"""Addresses of this deployment, as its users reach it."""

from uuid import UUID

from django.conf import settings


def link(path: str) -> str:
    return f"{settings.HORUS_PUBLIC_URL or settings.HORUS_LISTENING_URL}{path}"


def page_link(
    *,
    schedule_id: UUID | None = None,
    run_id: UUID | None = None,
    conversation_id: UUID | None = None,
    question_id: UUID | None = None,
) -> str:
    """Opens the most exact of these things, on the members' page or in a host product."""
    if conversation_id:
        route = path = f"conversations/{conversation_id}"
    elif run_id:
        route = path = f"runs/{run_id}"
    else:
        route = str(schedule_id or "")
        path = f"schedules/{route}"
    if template := settings.HORUS_LINK_TEMPLATE:
        ids = {"schedule_id": schedule_id, "run_id": run_id, "conversation_id": conversation_id}
        return str(template.format(route=route, **{name: id or "" for name, id in ids.items()}))
    return link(f"/?question={question_id}#/{path}" if question_id else f"/#/{path}")

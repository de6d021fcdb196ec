"""Defining roles. A role is a Django group; `horus.accounts.rights` says what follows from holding one."""

from collections.abc import Mapping
from typing import Any

from django.conf import settings
from django.contrib.auth.models import Group
from django.db import transaction
from django.db.models import QuerySet

from horus.accounts.models import RoleRights
from horus.accounts.operations import PATH_SEGMENT
from horus.core.db.row_edits import lock_and_reread
from horus.core.errors import ValidationError, or_not_found
from horus.core.inputs import Flag, Input, Name


class RoleChanges(Input):
    can_schedule = Flag(required=False, help_text="Its holders may have schedules and one-offs.")
    can_manage_tenant = Flag(
        required=False, help_text="Its holders may schedule, and manage all of their tenant's schedules."
    )


class NewRole(RoleChanges):
    name = Name(max_length=150, validators=[PATH_SEGMENT])

    def validate_name(self, name: str) -> str:
        if "," in name:
            raise ValidationError("It cannot hold a comma, which separates roles in settings and forms.")
        return name


def all_roles() -> QuerySet[Group]:
    return Group.objects.select_related("rights")


def existing_role(name: str) -> Group:
    return or_not_found(all_roles().filter(name=name).first(), f"There is no role named {name}.")


def rights_of(role: Group) -> RoleRights:
    return getattr(role, "rights", None) or RoleRights()


def granted_by_settings(name: str) -> list[str]:
    """The rights that the role has whatever is stored."""
    if name in settings.SCHEDULE_ADMIN_ROLES:
        return ["can_schedule", "can_manage_tenant"]
    return ["can_schedule"] if name in settings.SCHEDULE_ROLES else []


@transaction.atomic
def create_role(data: Mapping[str, Any]) -> Group:
    """Accounts may hold it already, since giving a role needs no definition."""
    fields = NewRole.check(data)
    role, _ = Group.objects.get_or_create(name=fields.pop("name"))
    _, is_new = RoleRights.objects.get_or_create(role=role, defaults=fields)
    if not is_new:
        raise ValidationError({"name": f"A role named {role.name} already exists."})
    return existing_role(role.name)


@transaction.atomic
def update_role(role: Group, data: Mapping[str, Any]) -> Group:
    fields = RoleChanges.check(data)
    lock_and_reread(role)
    RoleRights.objects.update_or_create(role=role, defaults=fields)
    return existing_role(role.name)


def delete_role(role: Group) -> None:
    """Its holders lose it. An agent that names it goes on naming it, and so opens to nobody new."""
    role.delete()

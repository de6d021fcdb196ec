"""Begins the erasure of an account or a tenant: the one way in for the API and the command line."""

from collections.abc import Mapping
from typing import Any
from uuid import UUID

from django.db import transaction

from horus.accounts import rights
from horus.accounts.models import Account, Erasure, Tenant
from horus.accounts.operations import keeping_an_operator
from horus.core import clock
from horus.core.db.row_edits import lock_and_reread, save_fields
from horus.core.errors import Conflict, ValidationError, or_not_found
from horus.core.inputs import Input, Name
from schedules.erasure import removal, transfer


class TransferInput(Input):
    transfer_to = Name(
        max_length=500,
        required=False,
        help_text="Another account of its tenant, which gets its schedules, disabled.",
    )


def erase_account(account: Account, data: Mapping[str, Any]) -> Erasure:
    """Asking again gives the erasure that is under way."""
    heir = _heir(account, TransferInput.check(data).get("transfer_to"))
    if heir and not account.pending_erasure_id:
        # Outside the transaction, because there may be very many.
        transfer.check(account, heir)
    with keeping_an_operator():
        for each in sorted(filter(None, (account, heir)), key=lambda each: each.pk):
            lock_and_reread(each)
        if under_way := account.pending_erasure_id:
            erasure = get_erasure(under_way)
            if heir and heir.pk != erasure.heir_id:
                raise Conflict("The account is being erased already, without that transfer.")
            return erasure
        if heir:
            rights.refuse_if_erased(heir)
        if Erasure.objects.filter(finished_at=None, heir_id=account.pk).exists():
            raise Conflict("The account is still being handed another's schedules. Try again after that.")
        heir_id = heir.pk if heir else None
        return _begin(account, tenant_id=account.tenant_id, account_id=account.pk, heir_id=heir_id)


@transaction.atomic
def erase_tenant(tenant: Tenant, data: Mapping[str, Any]) -> Erasure:
    """Asking again gives the erasure that is under way."""
    # A `transfer_to` that was ignored would destroy what the caller meant to keep.
    Input.check(data)
    lock_and_reread(tenant)
    with keeping_an_operator():
        return tenant.erasure or _begin(tenant, tenant_id=tenant.pk, tenant_name=tenant.name)


def get_erasure(id: UUID) -> Erasure:
    return or_not_found(Erasure.objects.filter(pk=id).first(), "There is no such erasure.")


def _heir(account: Account, name: str | None) -> Account | None:
    if name is None:
        return None
    others = Account.objects.filter(tenant=account.tenant_id).exclude(pk=account.pk)
    if (heir := others.filter(name=name).first()) is None:
        raise ValidationError({"transfer_to": f"The account's tenant has no other account named {name}."})
    if reason := rights.why_not_schedule(heir):
        raise ValidationError({"transfer_to": reason})
    return heir


def _begin(holder: Account | Tenant, **fields: Any) -> Erasure:
    erasure = Erasure.objects.create(created_at=clock.now(), **fields)
    save_fields(holder, {"is_active": False, "erasure": erasure})
    # If this fails, the erasure stands, and beat stops the work instead.
    transaction.on_commit(lambda: removal.stop_running(erasure), robust=True)
    return erasure

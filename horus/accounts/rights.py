"""Who may do what. Every way in asks here."""

from django.conf import settings
from django.db.models import Q

from horus.accounts.models import Account, AccountKind, Tenant
from horus.core.errors import Conflict, PermissionDenied, ValidationError
from horus.core.outbound.rules import Forbidden, Malformed, Reach


def why_not_schedule(account: Account) -> str | None:
    if reason := account.why_inactive:
        return reason
    if account.kind != AccountKind.PERSON:
        return None
    by_settings = not account.roles.isdisjoint((*settings.SCHEDULE_ROLES, *settings.SCHEDULE_ADMIN_ROLES))
    if by_settings or account.roles & account.granting_roles.scheduling:
        return None
    return f"The account {account.name} has no role that may schedule (can_schedule, or SCHEDULE_ROLES)."


def can_schedule(account: Account) -> bool:
    return why_not_schedule(account) is None


def require_scheduling(account: Account) -> None:
    if reason := why_not_schedule(account):
        raise PermissionDenied(reason)


def can_view_tenant(account: Account) -> bool:
    if account.kind == AccountKind.PERSON:
        by_settings = not account.roles.isdisjoint(settings.SCHEDULE_ADMIN_ROLES)
        return by_settings or bool(account.roles & account.granting_roles.managing)
    return account.is_operator


def require_operator(account: Account) -> None:
    if not account.is_operator:
        raise PermissionDenied("Only an operator may do this.")


def require_signing_secret(account: Account, holder_name: str) -> None:
    """An app verifies what is sent to it, so it may read and rotate its own."""
    if not (account.kind == AccountKind.APP and account.name == holder_name):
        require_operator(account)


def visible_to(account: Account, *, owner: str = "owner", scheduled: Q | None = None) -> Q:
    """Rows that the account may see, given the path to their owner or its id.

    A schedule admin also sees those of the tenant's people and apps, where `scheduled` holds for them:
    the right covers schedules, not colleagues' chats and one-offs.
    """
    if account.is_operator:
        return Q()
    own = Q(**{owner: account.pk})
    if not can_view_tenant(account):
        return own
    colleagues = Account.objects.filter(tenant=account.tenant_id).exclude(kind=AccountKind.OPERATOR)
    return own | (Q(**{f"{owner}__in": colleagues.values("pk")}) & (scheduled or Q()))


def limit_of(account: Account) -> int | None:
    """How many schedules the account may have, and apart from them how many unfinished one-offs."""
    if account.is_operator:
        return None
    is_app = account.kind == AccountKind.APP
    return int(settings.HORUS_APP_MAX_SCHEDULES if is_app else settings.SCHEDULE_MAX_PER_OWNER)


def lock(account: Account) -> None:
    """Make concurrent creations by this account take turns, so that its limits and names hold.

    Refuses once its erasure has begun.
    """
    stored = Account.objects.select_for_update(no_key=True, of=("self",)).filter(pk=account.pk)
    erasures = stored.values_list("erasure", "tenant__erasure").first()
    if erasures is None or any(erasures):
        raise Conflict(f"The account {account.name} is being erased.")


def refuse_if_erased(holder: Account | Tenant) -> None:
    if holder.pending_erasure_id if isinstance(holder, Account) else holder.erasure_id:
        raise Conflict(f"The {holder._meta.verbose_name} {holder.name} is being erased.")


def callback_reach(account: Account) -> Reach:
    if account.is_operator:
        return Reach(networks=settings.HORUS_CALLBACK_NETWORKS, private=True)
    return Reach(networks=settings.HORUS_CALLBACK_NETWORKS, prefixes=tuple(account.callback_prefixes))


def check_url(url: str, owner: Account, field: str) -> None:
    try:
        callback_reach(owner).check_url(url)
    except Malformed as error:
        raise ValidationError({field: str(error)}) from None
    except Forbidden as error:
        raise PermissionDenied({field: str(error)}) from None

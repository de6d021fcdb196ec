"""Who uses Horus: tenants, their accounts, the accounts' keys, what roles grant, and erasures."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any, ClassVar
from uuid import UUID

from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.contrib.auth.models import Group
from django.db import models

from horus.core import money
from horus.core.db.constraints import one_of
from horus.core.db.encrypted_fields import EncryptedTextField
from horus.core.encryption import is_readable, readable
from horus.core.ids import new_id
from horus.core.outbound.signing import new_secret

DEFAULT_TENANT = "default"
BUDGETS = ("daily_budget_usd", "monthly_budget_usd")
SECRET_OVERLAP = timedelta(days=1)
# Stands for an erased account in what it did for others. No account can have this name.
ERASED = "(erased)"


class Budgeted(models.Model):
    """Something whose model calls stop once they have cost this much in a UTC day or month."""

    daily_budget_usd = money.column("daily budget (USD)", "Empty is no limit.")
    monthly_budget_usd = money.column("monthly budget (USD)", "Empty is no limit.")

    class Meta:
        abstract = True

    @property
    def has_budget(self) -> bool:
        return any(getattr(self, name) is not None for name in BUDGETS)


class Erasure(models.Model):
    """The removal of a tenant or an account. It holds plain ids, so that it outlives them."""

    id = models.UUIDField(primary_key=True, default=new_id, editable=False)
    tenant_id = models.BigIntegerField()
    tenant_name = models.CharField(
        max_length=200, blank=True, help_text="Of an erased tenant, so that its usage can still be billed."
    )
    account_id = models.BigIntegerField(null=True, blank=True, help_text="Empty for the whole tenant.")
    heir_id = models.BigIntegerField(null=True, blank=True, help_text="The account that gets its schedules.")
    created_at = models.DateTimeField()
    finished_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        indexes = [
            models.Index(name="unfinished_erasures", fields=["id"], condition=models.Q(finished_at=None)),
            models.Index(name="erased_tenants", fields=["tenant_id"], condition=models.Q(account_id=None)),
        ]

    def __str__(self) -> str:
        return str(self.id)

    @property
    def kind(self) -> str:
        return "tenant" if self.account_id is None else "account"

    @property
    def status(self) -> str:
        return "finished" if self.finished_at else "erasing"

    @property
    def accounts(self) -> "models.QuerySet[Account]":
        """Those that are left."""
        if self.account_id is None:
            return Account.objects.filter(tenant=self.tenant_id)
        return Account.objects.filter(pk=self.account_id)


def _erasure() -> "models.ForeignKey[Erasure | None, Erasure | None]":
    return models.ForeignKey(Erasure, models.PROTECT, null=True, blank=True, related_name="+")


def _stays_inactive(name: str) -> models.CheckConstraint:
    return models.CheckConstraint(name=name, condition=models.Q(erasure=None) | models.Q(is_active=False))


class Tenant(Budgeted):
    name = models.CharField(max_length=200, unique=True)
    is_active = models.BooleanField("active", default=True, db_default=True)
    reactivated_at = models.DateTimeField(
        null=True, blank=True, db_index=True, help_text="Set until its schedules have all come back."
    )
    erasure = _erasure()
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [_stays_inactive("erased_tenant_is_inactive")]

    def __str__(self) -> str:
        return self.name

    @property
    def inactive_reason(self) -> str:
        """Suspended schedules store this, and are found by it when the tenant is active again."""
        return f"The tenant {self.name} is inactive."


class RoleRights(models.Model):
    """What an operator has defined a role to grant. A role that was only given to accounts has no row."""

    role = models.OneToOneField(Group, models.CASCADE, primary_key=True, related_name="rights")
    can_schedule = models.BooleanField(default=False)
    can_manage_tenant = models.BooleanField(default=False)

    def __str__(self) -> str:
        return self.role.name


@dataclass(frozen=True)
class GrantingRoles:
    """The names of the roles that have been given each right, leaving the settings aside."""

    scheduling: frozenset[str]
    managing: frozenset[str]

    @classmethod
    def read(cls) -> "GrantingRoles":
        granting = RoleRights.objects.exclude(can_schedule=False, can_manage_tenant=False)
        manages = dict(granting.values_list("role__name", "can_manage_tenant"))
        return cls(frozenset(manages), frozenset(filter(manages.get, manages)))


class AccountKind(models.TextChoices):
    PERSON = "person"
    APP = "app"
    OPERATOR = "operator"


class AccountManager(BaseUserManager["Account"]):
    def create_superuser(self, name: str, password: str | None = None, **fields: Any) -> "Account":
        """What Django's `createsuperuser` command calls."""
        tenant, _ = Tenant.objects.get_or_create(name=DEFAULT_TENANT)
        account = self.model(name=name, kind=AccountKind.OPERATOR, tenant=tenant, **fields)
        account.set_password(password)
        account.save()
        return account


class Account(AbstractBaseUser, Budgeted):
    name = models.CharField(max_length=500, unique=True)
    kind = models.CharField(max_length=10, choices=AccountKind, default=AccountKind.PERSON)
    tenant = models.ForeignKey(Tenant, models.PROTECT, related_name="accounts")
    email = models.EmailField(blank=True)
    timezone = models.CharField(max_length=64, blank=True, default="", db_default="")
    is_active = models.BooleanField("active", default=True)
    groups = models.ManyToManyField(Group, verbose_name="roles", blank=True, related_name="accounts")
    subject = models.CharField(
        max_length=255, null=True, blank=True, help_text="Who this is at the host's login; empty if local."
    )
    callback_prefixes = models.JSONField(
        default=list, blank=True, help_text="Its callbacks must lie under one of these. None turns them off."
    )
    secret = EncryptedTextField(default=new_secret)
    previous_secret = EncryptedTextField(blank=True)
    secret_rotated_at = models.DateTimeField(null=True, blank=True)
    erasure = _erasure()
    created_at = models.DateTimeField(auto_now_add=True)

    objects: ClassVar[AccountManager] = AccountManager()

    USERNAME_FIELD = "name"

    # The operator who acts as this account in the present request, with Horus-Account.
    acting_operator: "Account | None" = None

    class Meta:
        constraints = [
            one_of("account_kind_is_known", "kind", AccountKind),
            models.UniqueConstraint(name="one_account_per_identity", fields=["tenant", "subject"]),
            _stays_inactive("erased_account_is_inactive"),
        ]

    @cached_property
    def roles(self) -> frozenset[str]:
        """As stored, until a freshly resolved identity's roles are assigned here."""
        return frozenset(group.name for group in self.groups.all())

    @cached_property
    def granting_roles(self) -> GrantingRoles:
        """Whoever loads many accounts reads this once, and assigns it to each."""
        return GrantingRoles.read()

    @property
    def why_inactive(self) -> str | None:
        if not self.is_active:
            return f"The account {self.name} is inactive."
        return None if self.tenant.is_active else self.tenant.inactive_reason

    @property
    def pending_erasure_id(self) -> UUID | None:
        """Its own, or its tenant's."""
        return self.erasure_id or self.tenant.erasure_id

    @property
    def is_operator(self) -> bool:
        return self.kind == AccountKind.OPERATOR

    @property
    def signing_secret(self) -> str:
        return readable(str(self.secret), "The account's signing secret")

    def signing_secrets(self, now: datetime) -> list[str]:
        overlaps = self.secret_rotated_at and now - self.secret_rotated_at < SECRET_OVERLAP
        # Rotating is how one recovers from a lost key, so the previous secret must not stand in the way.
        if overlaps and is_readable(self.previous_secret):
            return [self.signing_secret, self.previous_secret]
        return [self.signing_secret]

    # Django admin is for operators, who may do everything, so it needs no permission tables.

    @property
    def is_staff(self) -> bool:
        return self.is_operator and not self.why_inactive

    is_superuser = is_staff

    def has_perm(self, perm: str, obj: object = None) -> bool:
        return self.is_staff

    def has_module_perms(self, app_label: str) -> bool:
        return self.is_staff


class ApiKey(models.Model):
    id = models.UUIDField(primary_key=True, default=new_id, editable=False)
    account = models.ForeignKey(Account, models.CASCADE, related_name="keys")
    prefix = models.CharField(max_length=20, help_text="The start of the key, to recognise it by.")
    digest = models.CharField(max_length=64, unique=True)
    label = models.CharField(max_length=200, blank=True, default="", db_default="")
    created_at = models.DateTimeField(auto_now_add=True)
    expires_at = models.DateTimeField(null=True, blank=True)
    revoked_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        verbose_name = "API key"

    def __str__(self) -> str:
        return f"{self.prefix}…"

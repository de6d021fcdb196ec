from django.db import models

from horus.accounts.models import Tenant
from horus.core.db.encrypted_fields import NamedSecretField
from horus.core.ids import new_id


class Secret(models.Model):
    """A value that a tenant's runs use by its name, such as the tenant's own key for a provider."""

    id = models.UUIDField(primary_key=True, default=new_id, editable=False)
    tenant = models.ForeignKey(Tenant, models.CASCADE, related_name="secrets", db_index=False)
    name = models.CharField(max_length=100)
    value = NamedSecretField()
    created_at = models.DateTimeField(auto_now_add=True)
    updated_at = models.DateTimeField(auto_now=True)

    class Meta:
        constraints = [models.UniqueConstraint(name="secret_names_are_unique", fields=["tenant", "name"])]

    def __str__(self) -> str:
        return self.name

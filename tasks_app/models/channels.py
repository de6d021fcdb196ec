from django.db import models

from horus.accounts.models import Account
from horus.core.db.encrypted_fields import EncryptedTextField
from horus.core.ids import new_id
from tasks_app.models.agents import default_tenants, names_tenant


class Channel(models.Model):
    """A destination that an operator has defined, and that schedules name."""

    id = models.UUIDField(primary_key=True, default=new_id, editable=False)
    name = models.CharField(max_length=200, unique=True)
    url = EncryptedTextField("URL", help_text="An Apprise URL. It is a secret, and is never shown whole.")
    tenants = models.JSONField(default=default_tenants, blank=True, help_text='Who may use it; "*" is all.')
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return self.name

    def usable_by(self, account: Account) -> bool:
        return account.is_operator or names_tenant(self.tenants, account)

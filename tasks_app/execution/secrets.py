"""The named secrets of a run's tenant. Whatever a run reads is masked in all that is stored about it."""

from horus.core import encryption
from horus.core.text import clean, cut, spellings
from tasks_app.execution.base import Execution
from tasks_app.models import Secret


class NoSecret(LookupError):
    pass


async def secret_of(execution: Execution, name: str) -> str:
    """Raises NoSecret, or KeyMissing."""
    tenant, name = execution.work.job.owner.tenant, clean(cut(name, 200))
    stored = Secret.objects.filter(tenant=tenant, name=name).values_list("value", flat=True)
    if (value := await execution.database.call(stored.first)) is None:
        raise NoSecret(f"The tenant {tenant.name} has no secret named {name}.")
    encryption.readable(value, f"The secret {name} of the tenant {tenant.name}")
    execution.secrets += spellings(value).difference(execution.secrets)
    return value

import pytest

from horus.accounts.models import Erasure
from horus.client import NotFound, WaitTimeout
from schedules.erasure import eraser
from tests.support.spending import usage_of


def test_a_customer_is_erased_and_then_billed(horus, outsider):
    usage_of(outsider, "1.5", model="tiny").save()

    erasure = horus.tenants.delete("elsewhere")

    assert horus.accounts.delete("outsider") == erasure
    with pytest.raises(WaitTimeout, match="still erasing"):
        horus.erasures.wait(erasure.id, timeout=0)
    eraser.finish(Erasure.objects.get())
    assert horus.erasures.wait(erasure.id).status == "finished"
    with pytest.raises(NotFound):
        horus.tenants.get("elsewhere")
    (group,) = horus.usage(tenant="elsewhere", by=["tenant", "owner"]).usage
    assert (group.tenant, group.tenant_erased_at, group.owner) == ("elsewhere", erasure.created_at, None)
    assert horus.usage_csv(tenant="elsewhere", by="model").splitlines()[1] == "tiny,1,0,0,0,0,0,1.5000000000"

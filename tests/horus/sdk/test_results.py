import json
from datetime import UTC, timedelta, timezone

import pytest
from django.core.serializers.json import DjangoJSONEncoder
from django.utils.translation import gettext_lazy
from hypothesis import given, settings
from hypothesis import strategies as st

from horus.sdk import results

ZONES = st.sampled_from([None, UTC, timezone(timedelta(hours=-3, minutes=-30))])


@settings(derandomize=True, deadline=None)
@given(st.datetimes(timezones=ZONES) | st.dates() | st.times() | st.timedeltas() | st.decimals() | st.uuids())
def test_values_are_spelt_as_django_spells_them(value):
    assert results.encoded([value]) == json.loads(json.dumps([value], cls=DjangoJSONEncoder))


def test_lazy_text_is_text_and_a_set_is_refused():
    assert results.encoded(gettext_lazy("Tea")) == "Tea"
    with pytest.raises(TypeError, match="set is not JSON"):
        results.encoded({1})

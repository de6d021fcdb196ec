"""Columns that are encrypted while HORUS_ENCRYPTION_KEYS is set, and are ordinary columns while it is not.

A model's attribute holds the clear value, or the ciphertext if no key opens it. So pass it through
`encryption.readable` to use it, and through `encryption.shown` to show it. The database cannot search these
columns. Their input must refuse control characters, as `Name` does. `horus secret encrypt` finds them itself.
"""

from collections.abc import Mapping, Sequence
from functools import cache, partial
from typing import TYPE_CHECKING, Any

from django.db import models

from horus.core import encryption
from horus.core.encryption import Keys

if TYPE_CHECKING:
    _Field = models.Field[Any, Any]
    _TextField = models.TextField[str, str]
else:
    _Field, _TextField = models.Field, models.TextField


class Encrypted(_Field):
    def keys(self, *, writing: bool = False) -> Keys:
        return encryption.configured_keys()

    def encrypt_text(self, text: str, keys: Keys) -> str:
        return encryption.encrypt(text, keys)

    def encrypt(self, value: Any) -> Any:
        if not (keys := self.keys(writing=True)):
            return value
        return encryption.map_strings(partial(self.encrypt_text, keys=keys), value)

    def decrypt(self, value: Any) -> Any:
        return encryption.map_strings(partial(encryption.decrypt, keys=self.keys()), value)

    def get_db_prep_save(self, value: Any, connection: Any) -> Any:
        return super().get_db_prep_save(self.encrypt(value), connection)

    def get_db_converters(self, connection: Any) -> list[Any]:
        converters = list(super().get_db_converters(connection))  # type: ignore[misc]
        # Asked once for each query, so that without a key the rows cost nothing more.
        if self.keys():
            converters.append(lambda value, *_: value and self.decrypt(value))
        return converters

    def value_to_string(self, obj: models.Model) -> Any:
        """What `dumpdata` writes."""
        return self.encrypt(self.value_from_object(obj))


class _QueryOnly(Encrypted):
    def encrypt_text(self, text: str, keys: Keys) -> str:
        address, mark, query = text.partition("?")
        return address + mark + encryption.encrypt(query, keys)


class EncryptedTextField(Encrypted, _TextField):
    """All of the text is encrypted."""


class EncryptedJSONField(Encrypted, models.JSONField):
    """Each string is encrypted. The names in objects are not, so they can be listed without the key."""


class EncryptedQueryField(_QueryOnly, _TextField):
    """A URL, whose query is encrypted."""


class EncryptedQueriesField(_QueryOnly, models.JSONField):
    """A list of URLs and names. The URLs' queries are encrypted."""


class NamedSecretField(EncryptedTextField):
    """Never stored in the clear: without the setting it takes a generated key, or refuses to be saved."""

    def keys(self, *, writing: bool = False) -> Keys:
        return encryption.keys_for_named_secrets(generate=writing)

    def encrypt(self, value: Any) -> Any:
        # Ciphertext, as from a dump, is stored again without any key.
        return super().encrypt(value) if encryption.is_readable(value) else value


@cache
def encrypted_fields(model: type[models.Model]) -> list[Encrypted]:
    return [field for field in model._meta.concrete_fields if isinstance(field, Encrypted)]


def encrypt_rows(model: type[models.Model], rows: Sequence[Mapping[str, Any]]) -> Sequence[Mapping[str, Any]]:
    """For statements that do not pass their values through the fields."""
    fields = [field for field in encrypted_fields(model) if field.attname in rows[0]]
    if not any(field.keys(writing=True) for field in fields):
        return rows
    return [{**row, **{field.attname: field.encrypt(row[field.attname]) for field in fields}} for row in rows]

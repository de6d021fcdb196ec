from django.urls import path, register_converter
from django.urls.converters import StringConverter

from horus_server.api import accounts, erasures, keys, me, roles, tenants


class HostName(StringConverter):
    """A name from a host's login may hold slashes. It stops short of the routes that lie under a name."""

    regex = r"(?:(?!/(?:keys|secrets|signing-secret)(?:/|$))[^\x00])+"


register_converter(HostName, "host_name")

urlpatterns = [
    path("me", me.Me.as_view()),
    path("tenants", tenants.TenantList.as_view()),
    path("tenants/<host_name:name>", tenants.TenantDetail.as_view()),
    path("accounts", accounts.AccountList.as_view()),
    path("accounts/<host_name:name>", accounts.AccountDetail.as_view()),
    path("accounts/<host_name:name>/signing-secret", accounts.SigningSecret.as_view()),
    path("accounts/<host_name:name>/signing-secret/rotate", accounts.SigningSecretRotation.as_view()),
    path("accounts/<host_name:name>/keys", keys.KeyList.as_view()),
    path("erasures/<uuid:id>", erasures.ErasureDetail.as_view()),
    path("keys/<uuid:id>", keys.KeyDetail.as_view()),
    path("roles", roles.RoleList.as_view()),
    path("roles/<host_name:name>", roles.RoleDetail.as_view()),
]

"""The page is a shell: its scripts read and write through the JSON API."""

from collections.abc import Callable
from functools import wraps
from pathlib import Path

from django.contrib.auth.decorators import user_passes_test
from django.contrib.auth.forms import AuthenticationForm
from django.contrib.auth.views import LoginView, LogoutView
from django.http import HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from horus.accounts import rights
from horus.accounts.models import Account

View = Callable[[HttpRequest], HttpResponseBase]

_STATIC = Path(__file__).parent / "static"
# Named in the page, so that a browser need not discover them one level of imports at a time.
_MODULES = sorted(str(path.relative_to(_STATIC)) for path in _STATIC.rglob("*.js"))

CONTENT_SECURITY_POLICY = "; ".join(
    [
        "default-src 'none'",
        "script-src 'self'",
        "style-src 'self'",
        "img-src 'self'",
        "connect-src 'self'",
        "form-action 'self'",
        "base-uri 'none'",
        "frame-ancestors 'none'",
        # Only conversations/markdown.js may turn a string into elements.
        "require-trusted-types-for 'script'",
        "trusted-types horus-markdown",
    ]
)


def _confined(view: View) -> View:
    @wraps(view)
    def with_policy(request: HttpRequest) -> HttpResponseBase:
        response = view(request)
        response["Content-Security-Policy"] = CONTENT_SECURITY_POLICY
        return response

    return with_policy


def _is_let_in(user: object) -> bool:
    return isinstance(user, Account) and not user.why_inactive


class _SignInForm(AuthenticationForm):
    def confirm_login_allowed(self, user: object) -> None:
        if not _is_let_in(user):
            raise self.get_invalid_login_error()


@_confined
@require_safe
@never_cache
@user_passes_test(_is_let_in, login_url="login", redirect_field_name=None)
def home(request: HttpRequest) -> HttpResponse:
    assert isinstance(request.user, Account)
    context = {"can_schedule": rights.can_schedule(request.user), "modules": _MODULES}
    return render(request, "member/home.html", context)


sign_in = _confined(
    LoginView.as_view(form_class=_SignInForm, template_name="member/sign_in.html", next_page="home")
)
sign_out = LogoutView.as_view(next_page="login")

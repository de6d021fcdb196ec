"""Django's settings. docs/settings.md describes each variable that is read here."""

import os
import sys
from pathlib import Path
from urllib.parse import urlsplit

from horus import environment as env
from horus.core.zones import zone
from horus.logs import logging_config

env.load_files()

# Storage and broker

HORUS_DATA_DIR = env.data_folder()
REDIS_URL = env.url("REDIS_URL", "redis", "rediss")
_database = env.database("DATABASE_URL", default=HORUS_DATA_DIR / "horus.sqlite3")
HORUS_EMBEDDED = _database["ENGINE"].endswith("sqlite3")
if HORUS_EMBEDDED:
    _database["OPTIONS"] = {
        # A writer takes the lock when it begins, and so waits its turn instead of failing midway.
        "transaction_mode": "IMMEDIATE",
        "timeout": 60,
        "init_command": "PRAGMA journal_mode=WAL",
    }
else:
    _database["ENGINE"] = "horus.core.db.postgresql"
    _defaults = {"connect_timeout": 5, "application_name": "horus", "options": ""}
    _database["OPTIONS"] = _defaults | _database.get("OPTIONS", {})
DATABASES = {"default": {**_database, "CONN_MAX_AGE": None, "CONN_HEALTH_CHECKS": True}}
HORUS_DATABASE_TIMEOUT_SECONDS = env.number("HORUS_DATABASE_TIMEOUT_SECONDS", 15)
HORUS_ENCRYPTION_KEYS = env.fernet_keys("HORUS_ENCRYPTION_KEYS")

# Scheduling

HORUS_TZ = env.parsed(
    "HORUS_TZ", "", lambda name: name and zone(name).key, "an IANA zone such as Europe/Rome"
)
HORUS_OS_DISABLE_SCHEDULER = env.flag("HORUS_OS_DISABLE_SCHEDULER")
SCHEDULE_TICK_SECONDS = env.number("SCHEDULE_TICK_SECONDS", 1)
SCHEDULE_CLAIM_SECONDS = env.number("SCHEDULE_CLAIM_SECONDS", 300, least=30)
SCHEDULE_RUNS_KEPT = env.whole("SCHEDULE_RUNS_KEPT", 20, least=1)
HORUS_TASKS_KEPT_DAYS = env.number("HORUS_TASKS_KEPT_DAYS", 30)
HORUS_CHATS_KEPT_DAYS = env.number("HORUS_CHATS_KEPT_DAYS", 0) if env.text("HORUS_CHATS_KEPT_DAYS") else None

# Workers

HORUS_SHUTDOWN_SECONDS = env.number("HORUS_SHUTDOWN_SECONDS", 25)
HORUS_PROVIDER_WAIT_SECONDS = env.number("HORUS_PROVIDER_WAIT_SECONDS", 3600)
HORUS_CONCURRENCY = {
    "agent": env.whole("HORUS_AGENT_CONCURRENCY", 50, least=1),
    "http": env.whole("HORUS_HTTP_CONCURRENCY", 1000, least=1),
    "task": env.whole("HORUS_TASK_CONCURRENCY", 8, least=1),
    "event": env.whole("HORUS_EVENT_CONCURRENCY", 500, least=1),
}
HORUS_HOST_CONCURRENCY = env.whole("HORUS_HOST_CONCURRENCY", 250, least=1)
HORUS_TASK_MAX_RUNS = env.whole("HORUS_TASK_MAX_RUNS", 1000)
HORUS_TASK_MAX_GROWTH_MB = env.whole("HORUS_TASK_MAX_GROWTH_MB", 512)
HORUS_TASK_MODULES = env.names("HORUS_TASK_MODULES")
HORUS_TASK_PATH = [str(Path(folder).expanduser().absolute()) for folder in env.names("HORUS_TASK_PATH")]
sys.path.extend(HORUS_TASK_PATH)
HORUS_TASK_PYTHON = env.program("HORUS_TASK_PYTHON")
HORUS_TASK_SETTINGS = env.text("HORUS_TASK_SETTINGS")
HORUS_SCHEDULE_TOOLS = env.flag("HORUS_SCHEDULE_TOOLS")
HORUS_SHELL_HANDLER = env.flag("HORUS_SHELL_HANDLER")
HORUS_AGENT_KEY_VARIABLES = env.names("HORUS_AGENT_KEY_VARIABLES") or ("*KEY*", "*TOKEN*")
HORUS_CELERY_BROKER_URL = env.text("HORUS_CELERY_BROKER_URL")
HORUS_CELERY_TRANSPORT_OPTIONS = env.json_object("HORUS_CELERY_TRANSPORT_OPTIONS")
HORUS_CELERY_RESULT_BACKEND = env.text("HORUS_CELERY_RESULT_BACKEND")
HORUS_CELERY_RESULT_OPTIONS = env.json_object("HORUS_CELERY_RESULT_OPTIONS")
HORUS_DEMO_MODEL = env.text("HORUS_DEMO_MODEL")
HORUS_DEMO_BASE_URL = env.url("HORUS_DEMO_BASE_URL", "http", "https")
os.environ["PYDANTIC_AI_NO_VERSION_CHECK"] = os.environ["PYDANTIC_AI_NO_BANNER"] = "1"

# Mail
_mail = env.mail("EMAIL_URL")
EMAIL_HOST, EMAIL_PORT = _mail["EMAIL_HOST"], _mail["EMAIL_PORT"]
EMAIL_HOST_USER, EMAIL_HOST_PASSWORD = _mail["EMAIL_HOST_USER"] or "", _mail["EMAIL_HOST_PASSWORD"] or ""
EMAIL_USE_TLS, EMAIL_USE_SSL = _mail["EMAIL_USE_TLS"], _mail["EMAIL_USE_SSL"]
EMAIL_TIMEOUT = 20
DEFAULT_FROM_EMAIL = env.text("DEFAULT_FROM_EMAIL", "horus@localhost")

# Telemetry. Its SDKs read their other variables themselves.

SENTRY_DSN = env.text("SENTRY_DSN")
# As OpenTelemetry specifies, a value other than "true" is false, and no error.
HORUS_TRACING = (
    bool(env.text("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT") or env.text("OTEL_EXPORTER_OTLP_ENDPOINT"))
    and "otlp" in env.text("OTEL_TRACES_EXPORTER", "otlp").lower()
    and env.text("OTEL_SDK_DISABLED").lower() != "true"
)
HORUS_TRACING_PROTOCOL = env.text(
    "OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", env.text("OTEL_EXPORTER_OTLP_PROTOCOL", "http/protobuf")
)
HORUS_TRACING_CONTENT = env.text("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT").lower() == "true"

# Rights and limits

SCHEDULE_ROLES = env.names("SCHEDULE_ROLES")
SCHEDULE_ADMIN_ROLES = env.names("SCHEDULE_ADMIN_ROLES")
SCHEDULE_MIN_INTERVAL_MINUTES = env.number("SCHEDULE_MIN_INTERVAL_MINUTES", 5)
SCHEDULE_MAX_PER_OWNER = env.whole("SCHEDULE_MAX_PER_OWNER", 20)
HORUS_CHAT_TURNS_PER_OWNER = env.whole("HORUS_CHAT_TURNS_PER_OWNER", 3, least=1)
HORUS_APP_MAX_SCHEDULES = env.whole("HORUS_APP_MAX_SCHEDULES", 100_000)
HORUS_CALLBACK_NETWORKS = env.networks("HORUS_CALLBACK_NETWORKS")
HORUS_TASK_DELETE_NETWORKS = env.networks("HORUS_TASK_DELETE_NETWORKS", "127.0.0.0/8,::1")

# A host's own login

HORUS_JWT_JWKS_URL = env.url("HORUS_JWT_JWKS_URL", "https", "http") and env.text("HORUS_JWT_JWKS_URL")
HORUS_JWT_ISSUER = env.text("HORUS_JWT_ISSUER")
HORUS_JWT_AUDIENCE = env.names("HORUS_JWT_AUDIENCE")
HORUS_JWT_AUDIENCE_CLAIM = env.text("HORUS_JWT_AUDIENCE_CLAIM", "aud")
HORUS_JWT_TENANT_CLAIM = env.text("HORUS_JWT_TENANT_CLAIM")
HORUS_JWT_ROLES_CLAIM = env.text("HORUS_JWT_ROLES_CLAIM", "roles")
HORUS_JWT_EMAIL_CLAIM = env.text("HORUS_JWT_EMAIL_CLAIM", "email")
HORUS_JWT_LEEWAY_SECONDS = env.number("HORUS_JWT_LEEWAY_SECONDS", 5)
HORUS_IDENTITY_RESOLVER = env.text(
    "HORUS_IDENTITY_RESOLVER", "horus.accounts.jwt.JwtResolver" if HORUS_JWT_JWKS_URL else ""
)
HORUS_CREDENTIALS_PROVIDER = env.text("HORUS_CREDENTIALS_PROVIDER")

# Web

DEBUG = env.flag("DEBUG")
# Empty until horus.core.db.storage puts the data folder's generated key in its place, where that is allowed.
SECRET_KEY = env.text("SECRET_KEY")
HORUS_HAS_SECRET_KEY = bool(SECRET_KEY)
HORUS_PUBLIC_URL = env.url("HORUS_PUBLIC_URL", "https", "http")
HORUS_LISTENING_URL = "http://127.0.0.1:8765"
HORUS_LINK_TEMPLATE = env.link_template("HORUS_LINK_TEMPLATE")
HORUS_TRUSTED_PROXIES = env.networks("HORUS_TRUSTED_PROXIES")
ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]"]
if HORUS_PUBLIC_URL:
    _public = urlsplit(HORUS_PUBLIC_URL)
    ALLOWED_HOSTS.append(_public.netloc.lower().removesuffix(f":{_public.port}"))
    CSRF_TRUSTED_ORIGINS = [f"{_public.scheme}://{_public.netloc}"]
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = HORUS_PUBLIC_URL.startswith("https:")
# Only a trusted proxy can say that a request was secure. Programs and probes may come past the proxy.
SECURE_SSL_REDIRECT = SESSION_COOKIE_SECURE and bool(HORUS_TRUSTED_PROXIES)
SECURE_SSL_HOST = urlsplit(HORUS_PUBLIC_URL).netloc
SECURE_REDIRECT_EXEMPT = ["^api/", "^metrics$", "^demo/"]
SECURE_HSTS_SECONDS = 365 * 86_400 if SESSION_COOKIE_SECURE else 0
# HSTS for subdomains, and preloading, are for the domain's owner to decide.
SILENCED_SYSTEM_CHECKS = ["security.W005", "security.W021"]
HORUS_API_REQUESTS_PER_MINUTE = env.whole("HORUS_API_REQUESTS_PER_MINUTE", 12_000)
# Other origins' pages must bring a token: a browser lets them read nothing that it asked for with a cookie.
CORS_ALLOWED_ORIGINS = env.origins("HORUS_CORS_ORIGINS")
CORS_URLS_REGEX = "^/api/"
CORS_ALLOW_HEADERS = ["authorization", "content-type", "horus-account", "idempotency-key", "if-match"]
CORS_EXPOSE_HEADERS = ["etag", "retry-after"]
# Cookies ignore ports, so Django's usual names would clash with another project on localhost.
SESSION_COOKIE_NAME = "horus_session"
CSRF_COOKIE_NAME = "horus_csrf"
DATA_UPLOAD_MAX_MEMORY_SIZE = 1024 * 1024

ROOT_URLCONF = "horus_server.urls"
WSGI_APPLICATION = "horus.wsgi.application"
AUTH_USER_MODEL = "accounts.Account"
AUTH_PASSWORD_VALIDATORS = [{"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator"}]
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
TIME_ZONE = "UTC"
USE_I18N = False
STATIC_URL = "/static/"
# Files are served from the installed packages, so there is no collectstatic step.
WHITENOISE_USE_FINDERS = True
LOGGING = logging_config(
    env.choice("HORUS_LOG_LEVEL", "INFO", "DEBUG", "WARNING", "ERROR"),
    env.choice("HORUS_LOG_FORMAT", "plain", "json"),
)

INSTALLED_APPS = [
    "horus_server",
    "horus.accounts",
    "horus_server.member",
    "tasks_app",
    "schedules",
    # Ahead of unfold, a few of whose templates it replaces.
    "horus_server.console",
    "unfold",
    # horus_server.urls discovers the admin modules, so beat, workers and commands never load them.
    "django.contrib.admin.apps.SimpleAdminConfig",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.staticfiles",
    "rest_framework",
    "drf_spectacular",
    "drf_spectacular_sidecar",
]

MIDDLEWARE = [
    "horus_server.middleware.check_host",
    "corsheaders.middleware.CorsMiddleware",
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "horus_server.middleware.tolerate_trailing_slash",
    "horus.core.api.paths.refuse_unstorable_paths",
    "horus_server.middleware.note_change_source",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "horus_server.throttling.SignInThrottle",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "horus_server.console.viewer_zone.middleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
]

TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ]
        },
    }
]

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": [
        "horus.accounts.authentication.BearerAuthentication",
        "horus.accounts.authentication.CookieAuthentication",
    ],
    "DEFAULT_PERMISSION_CLASSES": ["rest_framework.permissions.IsAuthenticated"],
    "DEFAULT_THROTTLE_CLASSES": ["horus_server.throttling.ApiThrottle"],
    "DEFAULT_PARSER_CLASSES": ["horus.core.api.parsing.JsonParser"],
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "DEFAULT_SCHEMA_CLASS": "horus.core.api.schema.Schema",
    "EXCEPTION_HANDLER": "horus.core.api.responses.error_response",
    "COERCE_DECIMAL_TO_STRING": False,
    "URL_FORMAT_OVERRIDE": None,
}

SPECTACULAR_SETTINGS = {
    "TITLE": "Horus",
    "DESCRIPTION": "Schedules for AI agent runs, HTTP callbacks and Python handlers.",
    "VERSION": "1",
    "COMPONENT_SPLIT_REQUEST": True,
    "SCHEMA_PATH_PREFIX": "/api",
    "SERVE_INCLUDE_SCHEMA": False,
    # Enumerations stay inline, because several are named "status".
    "POSTPROCESSING_HOOKS": [],
    "SWAGGER_UI_DIST": "SIDECAR",
    "SWAGGER_UI_FAVICON_HREF": "SIDECAR",
    # Swagger UI would otherwise send the schema's address to an outside validator.
    "SWAGGER_UI_SETTINGS": {"deepLinking": True, "validatorUrl": None},
}

# Tailwind's blue.
_BLUE = "eff6ff dbeafe bfdbfe 93c5fd 60a5fa 3b82f6 2563eb 1d4ed8 1e40af 1e3a8a 172554"
_SHADES = (50, *range(100, 1000, 100), 950)
# For the console's sign-in. The members' page names its own.
LOGIN_REDIRECT_URL = "admin:index"

UNFOLD = {
    "SITE_TITLE": "Horus",
    "SITE_HEADER": "Horus",
    "SITE_ICON": f"{STATIC_URL}console/icon.svg",
    "SITE_FAVICONS": [{"rel": "icon", "href": f"{STATIC_URL}console/icon.svg"}],
    "STYLES": [f"{STATIC_URL}console/console.css"],
    "SCRIPTS": [f"{STATIC_URL}console/console.js"],
    "COLORS": {"primary": {str(n): f"#{rgb}" for n, rgb in zip(_SHADES, _BLUE.split(), strict=True)}},
    "SIDEBAR": {"navigation": "horus_server.console.navigation.sidebar"},
    "DASHBOARD_CALLBACK": "horus_server.console.dashboard.context",
}

"""Settings. An installation changes them through the environment: see docs/settings.md."""

from datetime import timedelta
from pathlib import Path
from typing import Any

import environ
import platformdirs

from tide import environment, private_files
from tide.operations.request_log import without_paths

env = environ.Env()

PACKAGE_DIR = Path(__file__).resolve().parent
# A wheel carries templates and static files inside the package; a checkout keeps them beside it.
ASSETS_DIR = PACKAGE_DIR if (PACKAGE_DIR / "templates").is_dir() else PACKAGE_DIR.parent

# The installation

TIDE_TASK_UMASK = private_files.create_privately()
TIDE_DATA_DIR = environment.data_folder(
    env.str("TIDE_DATA_DIR", "") or platformdirs.user_data_dir("compute-tide")
)
private_files.tighten_data_folder(TIDE_DATA_DIR)
TIDE_SAMPLE_DATA = env.bool("TIDE_SAMPLE_DATA", False)
TIDE_IS_DEMO = env.str("TIDE_DEMO_FOLDER", "") == str(TIDE_DATA_DIR)  # only `tide demo` sets it
TIDE_TICK_SECONDS = environment.number("TIDE_TICK_SECONDS", 3.0, least=0.1, most=3600)
TIDE_KEEP_LOGS_DAYS = environment.number("TIDE_KEEP_LOGS_DAYS", 30)
TIDE_KEEP_EVENTS_DAYS = environment.number("TIDE_KEEP_EVENTS_DAYS", 730)
TIDE_REQUESTS_PER_MINUTE = environment.number("TIDE_REQUESTS_PER_MINUTE", 1200, least=1)
TIDE_MAX_UNDECIDED_REQUESTS = environment.number("TIDE_MAX_UNDECIDED_REQUESTS", 200, least=1)
TIDE_METRICS_TOKEN = env.str("TIDE_METRICS_TOKEN", "")
TIDE_FRONTEND_DIR = environment.frontend_folder(env.str("TIDE_FRONTEND_DIR", ""))
TIDE_KUBECONFIG = env.str("TIDE_KUBECONFIG", "") or str(TIDE_DATA_DIR / "kubeconfig")

DEBUG = env.bool("TIDE_DEBUG", False)
SECRET_KEY = env.str("TIDE_SECRET_KEY", "") or environment.stored_secret(TIDE_DATA_DIR / "secret-key")
TIME_ZONE = environment.time_zone(env.str("TIDE_TIME_ZONE", "") or "UTC")
LANGUAGE_CODE = "en-gb"
LANGUAGES = [("en-gb", "English"), ("zh-hans", "简体中文")]

# Addresses

TIDE_PUBLIC_URL = env.str("TIDE_PUBLIC_URL", "")
TIDE_PROXY_COUNT = environment.number("TIDE_PROXY_COUNT", 0, most=10)
ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]"]
CORS_ALLOWED_ORIGINS = [
    environment.origin("TIDE_CORS_ORIGINS", url).geturl() for url in env.list("TIDE_CORS_ORIGINS", default=[])
]
CORS_ALLOW_CREDENTIALS = True
CORS_ALLOW_HEADERS = [
    "accept",
    "authorization",
    "content-type",
    "idempotency-key",
    "if-none-match",
    "prefer",
    "tide-language",
    "x-csrftoken",
]
CORS_EXPOSE_HEADERS = ["etag", "preference-applied", "retry-after"]
CORS_URLS_REGEX = r"^/api/"
CSRF_TRUSTED_ORIGINS = []

if TIDE_PUBLIC_URL:
    public = environment.origin("TIDE_PUBLIC_URL", TIDE_PUBLIC_URL)
    TIDE_PUBLIC_URL = public.geturl()
    ALLOWED_HOSTS.append(f"[{public.hostname}]" if "[" in public.netloc else str(public.hostname))
    CSRF_TRUSTED_ORIGINS.append(TIDE_PUBLIC_URL)
    if TIDE_IS_DEMO:  # cookies ignore ports, so one demo would sign people out of another
        SESSION_COOKIE_NAME = f"sessionid-{public.port}"
    if public.scheme == "https":
        SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
        SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SECURE_SSL_REDIRECT = True
        SECURE_HSTS_SECONDS = 365 * 24 * 60 * 60
        SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = True
        if CORS_ALLOWED_ORIGINS:  # or a frontend on another site would get no session cookie
            SESSION_COOKIE_SAMESITE = "None"

# The site

INSTALLED_APPS = [
    "tide",
    "tide.accounts",
    "scheduling",
    "hardware",
    "django.contrib.admin.apps.SimpleAdminConfig",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "django.forms",
    "allauth",
    "allauth.account",
    "allauth.socialaccount",
    "allauth.socialaccount.providers.openid_connect",
    "axes",
    "corsheaders",
    "django_filters",
    "django_htmx",
    "drf_spectacular",
    "drf_spectacular_sidecar",
    "lucide",
    "rest_framework",
]

MIDDLEWARE = [
    "tide.operations.probes.ProbeMiddleware",
    "tide.operations.request_log.request_log",
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.middleware.gzip.GZipMiddleware",
    "csp.middleware.CSPMiddleware",
    "corsheaders.middleware.CorsMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.auth.middleware.LoginRequiredMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    "tide.pages.support.language.viewer_language",
    "tide.pages.support.refusals.RefusalMiddleware",
    "tide.accounts.middleware.viewer_time_zone",
    "allauth.account.middleware.AccountMiddleware",
    "axes.middleware.AxesMiddleware",
]

ROOT_URLCONF = "tide.urls"
WSGI_APPLICATION = "tide.wsgi.application"

TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [ASSETS_DIR / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                "tide.pages.layout.context",
            ],
            "libraries": {"timeline": "tide.pages.templatetags.timeline", "tour": "tide.demo.tour"},
            "builtins": [
                "django.templatetags.i18n",
                "tide.pages.templatetags.hardware",
                "tide.pages.templatetags.components",
                "tide.pages.templatetags.formatting",
                "tide.pages.templatetags.badges",
                "tide.pages.templatetags.chains",
                "tide.pages.templatetags.classes",
                "tide.pages.templatetags.reservations",
            ],
        },
    }
]
MESSAGE_STORAGE = "tide.common.languages.WordedMessages"
FORM_RENDERER = "tide.pages.support.form_renderer.FormRenderer"

STATIC_URL = "/static/"
STATICFILES_DIRS = [ASSETS_DIR / "static"]
WHITENOISE_USE_FINDERS = True  # served from where they are installed, so there is no collect step

CONTENT_SECURITY_POLICY = {
    "DIRECTIVES": {
        "default-src": ["'self'"],
        "img-src": ["'self'", "data:"],
        "base-uri": ["'none'"],
        "frame-ancestors": ["'none'"],
        "object-src": ["'none'"],
    }
}

DATA_UPLOAD_MAX_MEMORY_SIZE = 1024 * 1024
DATA_UPLOAD_MAX_NUMBER_FILES = 500  # some inventories have a file for each node

# The API

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": [
        "tide.api.base.authentication.BearerAuthentication",
        "tide.api.base.authentication.SessionAuthentication",
    ],
    "DEFAULT_PERMISSION_CLASSES": ["rest_framework.permissions.IsAuthenticated"],
    "DEFAULT_PARSER_CLASSES": ["tide.api.base.json.JsonParser"],
    "DEFAULT_RENDERER_CLASSES": ["tide.api.base.json.JsonRenderer"],
    "DEFAULT_CONTENT_NEGOTIATION_CLASS": "tide.api.base.json.AlwaysJson",
    "DEFAULT_METADATA_CLASS": None,
    "DEFAULT_THROTTLE_CLASSES": ["tide.api.base.authentication.UserThrottle"],
    "DEFAULT_SCHEMA_CLASS": "tide.api.base.problems.AutoSchema",
    "EXCEPTION_HANDLER": "tide.api.base.problems.handle",
}
SPECTACULAR_SETTINGS = {
    "TITLE": "Compute Tide",
    "VERSION": "1",
    "OAS_VERSION": "3.1.0",
    "SCHEMA_PATH_PREFIX": "/api/v1",
    "COMPONENT_SPLIT_REQUEST": True,
    "POSTPROCESSING_HOOKS": [],
}

# People

AUTH_USER_MODEL = "accounts.User"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator"},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]
LOGIN_URL = "/sign-in/"
LOGIN_REDIRECT_URL = "/"
PASSWORD_RESET_TIMEOUT = 24 * 60 * 60
AUTHENTICATION_BACKENDS = ["axes.backends.AxesStandaloneBackend", "django.contrib.auth.backends.ModelBackend"]

# By name and address together, so that one person's typing cannot shut out everyone behind a proxy.
AXES_LOCKOUT_PARAMETERS = [["username", "ip_address"]]
AXES_CLIENT_IP_CALLABLE = "tide.accounts.rate_limiter.client_address"
AXES_FAILURE_LIMIT = 5
AXES_COOLOFF_TIME = timedelta(minutes=15)
AXES_RESET_ON_SUCCESS = True
AXES_RESET_COOL_OFF_ON_FAILURE_DURING_LOCKOUT = False
AXES_LOCKOUT_TEMPLATE = "accounts/locked_out.html"
AXES_DISABLE_ACCESS_LOG = True
AXES_SENSITIVE_PARAMETERS = ["username", "ip_address", "current_password", "new_password1", "new_password2"]

TIDE_OIDC_ISSUER = env.str("TIDE_OIDC_ISSUER", "").rstrip("/")
TIDE_OIDC_CLIENT_ID = env.str("TIDE_OIDC_CLIENT_ID") if TIDE_OIDC_ISSUER else ""
TIDE_OIDC_CLIENT_SECRET = env.str("TIDE_OIDC_CLIENT_SECRET", "")
TIDE_OIDC_NAME = env.str("TIDE_OIDC_NAME", "single sign-on")
TIDE_OIDC_SCOPES = env.str("TIDE_OIDC_SCOPES", "openid profile email").split()
TIDE_OIDC_GROUP_MAP = environment.name_map("TIDE_OIDC_GROUP_MAP", env.str("TIDE_OIDC_GROUP_MAP", ""))
TIDE_OIDC_ADMIN_GROUP = env.str("TIDE_OIDC_ADMIN_GROUP", "")
TIDE_OIDC_REQUIRED_GROUP = env.str("TIDE_OIDC_REQUIRED_GROUP", "")
TIDE_OIDC_GROUPS_CLAIM = env.str("TIDE_OIDC_GROUPS_CLAIM", "")
SOCIALACCOUNT_ADAPTER = "tide.pages.sign_in.oidc.Adapter"

# Mail

TIDE_EMAIL_URL = env.str("TIDE_EMAIL_URL", "")
if TIDE_EMAIL_URL:
    globals().update(environment.mail(TIDE_EMAIL_URL))
DEFAULT_FROM_EMAIL = env.str("TIDE_EMAIL_FROM", "Compute Tide <tide@localhost>")
EMAIL_TIMEOUT = 10

# Carbon providers. None is contacted until an admin chooses it for a site.

TIDE_CARBON_URLS = {
    "gb": env.str("TIDE_GB_URL", "") or "https://api.carbonintensity.org.uk",
    "electricity_maps": env.str("TIDE_ELECTRICITY_MAPS_URL", "") or "https://api.electricitymaps.com/v4",
    "watttime": env.str("TIDE_WATTTIME_URL", "") or "https://api.watttime.org",
}

# The database

database: dict[str, Any]
if env.str("DATABASE_URL", ""):
    database = environment.database(env.str("DATABASE_URL"))
else:
    database = {"ENGINE": "django.db.backends.sqlite3", "NAME": TIDE_DATA_DIR / "tide.sqlite3"}
if database["ENGINE"].endswith("sqlite3"):
    private_files.tighten_database(Path(database["NAME"]))
    # IMMEDIATE is the ledger lock here. A deferred transaction would fail at once instead of waiting.
    database["OPTIONS"] = {
        "transaction_mode": "IMMEDIATE",
        "timeout": 30,
        "cached_statements": 1024,  # a tick and a few pages use more than the default 128
        "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL",
    }
elif database["ENGINE"].endswith("postgresql"):
    database["OPTIONS"] = {"connect_timeout": 5, **database.get("OPTIONS", {})}
    database["DISABLE_SERVER_SIDE_CURSORS"] = True  # a pooler in transaction mode would lose them
DATABASES = {"default": {"CONN_MAX_AGE": 300, "CONN_HEALTH_CHECKS": True, **database}}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

# The broker

CELERY_BROKER_URL = environment.broker_url(env.str("TIDE_BROKER_URL", ""))
CELERY_BROKER_TRANSPORT_OPTIONS = {
    "folder": TIDE_DATA_DIR / "broker",
    "max_retries": 0,
    "socket_connect_timeout": 2,
    "socket_timeout": 5,
}

# Logs

log_format = environment.one_of("TIDE_LOG_FORMAT", env.str("TIDE_LOG_FORMAT", "text").lower(), "text", "json")
log_level = environment.one_of(
    "TIDE_LOG_LEVEL", env.str("TIDE_LOG_LEVEL", "WARNING").upper(), "DEBUG", "INFO", "WARNING", "ERROR"
)
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {
        "text": {"format": "%(asctime)s %(levelname)s %(name)s: %(message)s"},
        "json": {
            "()": "pythonjsonlogger.json.JsonFormatter",
            "format": "%(levelname)s %(name)s %(processName)s %(message)s",
            "rename_fields": {"levelname": "level", "name": "logger", "processName": "process"},
            "timestamp": True,
        },
    },
    "handlers": {
        "stderr": {"class": "logging.StreamHandler", "formatter": log_format, "filters": [without_paths]}
    },
    "root": {"handlers": ["stderr"], "level": log_level},
    "loggers": {
        "django": {"handlers": [], "level": "ERROR"},
        "urllib3": {"level": "ERROR"},  # it logs whole addresses, and a webhook's is a secret
        # Below WARNING, these libraries log every tick, or print whole messages.
        **{name: {"level": "WARNING"} for name in ("celery", "filelock", "kombu", "kubernetes")},
    },
}

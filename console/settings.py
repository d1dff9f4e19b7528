"""Django's settings, all derived from the ORCHMON_* variables in `environment`."""

import hashlib
import socket
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import urlsplit

from . import environment

_PACKAGE = Path(__file__).parent
ASSETS = _PACKAGE / "assets" if (_PACKAGE / "assets").is_dir() else _PACKAGE.parent  # A wheel has them inside.

HOME = environment.home()
SECRET_KEY = environment.secret_key(HOME)
LEASE_SECONDS = environment.number("LEASE_SECONDS", 20, least=2)
DATABASES = {"default": environment.database(HOME, LEASE_SECONDS)}
BROKER_URL = environment.broker_url()
KEEP_DAYS = environment.number("KEEP_DAYS", 0, least=0.0001) or None
RESUME_WARNING_SECONDS = environment.number("RESUME_WARNING_SECONDS", 900, least=0)
REQUIRE_REASON = environment.flag("REQUIRE_REASON")
DIGEST_SECONDS = environment.number("DIGEST_SECONDS", 60, least=0.1)
SMTP_URL = environment.url("SMTP_URL", "smtp", "smtp+tls", "smtp+ssl")
MAIL_FROM = environment.text("MAIL_FROM")
BASE_URL = environment.url("BASE_URL", "http", "https").rstrip("/") or "http://127.0.0.1:8000"
BASE_PATH = environment.base_path(BASE_URL)
RUN_AS = list(dict.fromkeys(environment.text("RUN_AS").replace(",", " ").split()))
RUN_AS_FOLDER = Path(environment.text("RUN_AS_FOLDER") or "/var/lib/orchmon-jobs").absolute()
OIDC = environment.oidc()
TIME_ZONE = environment.time_zone()

DEBUG = False
ROOT_URLCONF = "console.urls"
WSGI_APPLICATION = "console.wsgi.application"
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
USE_I18N = False
USE_TZ = True

INSTALLED_APPS = [
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "django_htmx",
    "orchestration",
    "notifications",
    "console",
]

MIDDLEWARE = [
    "console.base_path.serve_below_base_path",
    "console.middleware.answer_health_checks",
    "console.middleware.check_request",
    "django.middleware.security.SecurityMiddleware",
    "console.middleware.set_content_policy",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    "console.pages.polls.ReusePolledPages",
    "console.accounts.access.SignInRequired",
    "console.once.HandleEachFormOnce",
    "console.problems.AnswerProblems",
]

TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [ASSETS / "templates"],
        "APP_DIRS": True,  # Django wraps both loaders in the cached one.
        "OPTIONS": {
            "builtins": ["console.pages.tags", "console.pages.action_buttons"],
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                "console.once.form_keys",
                "console.pages.context.frame",
            ],
        },
    }
]

FORCE_SCRIPT_NAME = BASE_PATH or None
STATIC_URL = f"{BASE_PATH}/static/"
# As an installed app, ninja would be imported by every worker and command.
_NINJA = Path(getattr(find_spec("ninja"), "origin", "")).parent
STATICFILES_DIRS = [ASSETS / "static", _NINJA / "static"]
WHITENOISE_USE_FINDERS = True

AUTH_USER_MODEL = "console.User"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator"},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]
LOGIN_URL = LOGOUT_REDIRECT_URL = "/login/"
LOGIN_REDIRECT_URL = "/"

# Browsers share cookies between a host's ports, so each installation names its own.
COOKIE_PREFIX = "orchmon_" + hashlib.sha256(f"cookies {SECRET_KEY}".encode()).hexdigest()[:8]
SESSION_COOKIE_NAME = f"{COOKIE_PREFIX}_session"
CSRF_COOKIE_NAME = f"{COOKIE_PREFIX}_csrf"
SESSION_COOKIE_PATH = CSRF_COOKIE_PATH = BASE_PATH or "/"
CSRF_COOKIE_HTTPONLY = True
CSRF_FAILURE_VIEW = "console.accounts.sign_in.csrf_failure"
MESSAGE_STORAGE = "console.accounts.cookies.MessageCookie"

DATA_UPLOAD_MAX_MEMORY_SIZE = 16 * 2**20
DATA_UPLOAD_MAX_NUMBER_FIELDS = 20_000

_BASE = urlsplit(BASE_URL)
ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]", socket.gethostname(), *environment.hosts(_BASE.hostname)]
CSRF_TRUSTED_ORIGINS = [f"{_BASE.scheme}://{_BASE.netloc}"]

# The web server speaks plain HTTP, so an https address means that a proxy stands in front of it.
BEHIND_PROXY = _BASE.scheme == "https"
if BEHIND_PROXY:
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_SSL_REDIRECT = SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = True
    SECURE_SSL_HOST = _BASE.netloc
    SECURE_HSTS_SECONDS = 365 * 24 * 3600
    # HSTS for subdomains and preloading bind other people's sites: they are for the domain's owner to choose.
    SILENCED_SYSTEM_CHECKS = ["security.W005", "security.W021"]

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"format": "{asctime} {levelname:<7} {message}", "style": "{", "datefmt": "%F %T"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        "console": {"level": "INFO"},
        "notifications": {"level": "INFO"},
        "orchestration": {"level": "INFO"},
        "django": {"handlers": [], "level": "ERROR"},
    },
}

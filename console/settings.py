"""Django's settings, all derived from the ORCHMON_* variables in `environment`."""

from pathlib import Path
from urllib.parse import urlsplit

from . import environment

_PACKAGE = Path(__file__).parent
ASSETS = _PACKAGE / "assets" if (_PACKAGE / "assets").is_dir() else _PACKAGE.parent  # in a wheel, or in a checkout

HOME = environment.home()
SECRET_KEY = environment.secret_key(HOME)
LEASE_SECONDS = environment.number("LEASE_SECONDS", 20, least=2)
DATABASES = {"default": environment.database(HOME, LEASE_SECONDS)}
BROKER_URL = environment.broker_url()
KEEP_DAYS = environment.number("KEEP_DAYS", 0, least=0.0001) or None
DIGEST_SECONDS = environment.number("DIGEST_SECONDS", 60, least=0.1)
SMTP_URL = environment.url("SMTP_URL", "smtp", "smtp+tls", "smtp+ssl")
MAIL_FROM = environment.text("MAIL_FROM")
BASE_URL = environment.url("BASE_URL", "http", "https").rstrip("/") or "http://127.0.0.1:8000"
TIME_ZONE = environment.time_zone()

DEBUG = False
ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]", urlsplit(BASE_URL).hostname or "localhost"]
ROOT_URLCONF = "console.urls"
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
]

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

"""The Django project: settings, sign-in, pages, API and commands."""

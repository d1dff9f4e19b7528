#!/usr/bin/env python
"""Takes the commands of `orchmon`, and those of Django's own that a developer needs."""

import os
import sys

DJANGOS = {"check", "dbshell", "makemigrations", "shell", "showmigrations", "sqlmigrate"}

if __name__ == "__main__":
    if DJANGOS.intersection(sys.argv[1:2]):
        from django.core.management import execute_from_command_line

        os.environ["DJANGO_SETTINGS_MODULE"] = "console.settings"
        execute_from_command_line()
    else:
        from console.main import main

        main()

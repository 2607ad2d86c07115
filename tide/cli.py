"""`tide`: the installed name of manage.py."""

import io
import os
import sys


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # names in any script, whatever the terminal's locale
        sys.stdout.reconfigure(errors="backslashreplace")
    os.environ["DJANGO_SETTINGS_MODULE"] = "tide.settings"
    from django.conf import settings
    from django.core.exceptions import ImproperlyConfigured
    from django.core.management import execute_from_command_line

    try:
        settings.INSTALLED_APPS  # noqa: B018  # or Django would hide a bad setting behind "Unknown command"
        execute_from_command_line(["tide", *sys.argv[1:]])
    except ImproperlyConfigured as error:
        sys.exit(f"tide: {error}")

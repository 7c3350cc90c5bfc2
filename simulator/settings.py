"""Keeps `DJANGO_SETTINGS_MODULE=simulator.settings` working. The settings are in `api.settings`."""

from api.settings import *  # noqa: F403

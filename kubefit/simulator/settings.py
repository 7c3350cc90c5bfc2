"""Keeps `DJANGO_SETTINGS_MODULE=simulator.settings` working. The settings are in `kubefit.api.settings`."""

from kubefit.api.settings import *  # noqa: F403

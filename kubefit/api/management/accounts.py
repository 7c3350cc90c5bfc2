"""Holds the helpers that the `user` and `token` commands share."""

from argparse import ArgumentParser

from django.contrib.auth.models import Permission, User
from django.core.exceptions import ValidationError
from django.core.management import CommandError

from kubefit.api.access import PERMISSIONS


def add_permission_option(parser: ArgumentParser, flag: str, help: str) -> None:
    parser.add_argument(flag, action="append", default=[], choices=list(PERMISSIONS), help=f"{help} May be repeated.")


def user_named(name: str) -> User:
    """Return the user of this name, creating one without a password if there is none."""
    user = User.objects.filter(username=name).first()
    if user is None:
        user = User(username=name)
        user.set_unusable_password()
        try:
            user.full_clean()
        except ValidationError as error:
            raise CommandError(" ".join(error.messages)) from None
        user.save()
    return user


def permissions(names: list[str]) -> list[Permission]:
    codes = [PERMISSIONS[name].removeprefix("store.") for name in names]
    return list(Permission.objects.filter(content_type__app_label="store", codename__in=codes))

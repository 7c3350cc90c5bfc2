import sys
from argparse import ArgumentParser
from getpass import getpass
from typing import Any

from django.contrib.auth.models import User
from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.core.management import BaseCommand, CommandError

from kubefit.api.access import PERMISSIONS
from kubefit.api.management import accounts
from kubefit.simulator.store import setup


class Command(BaseCommand):
    """The `kubefit manage user` command."""

    help = "Makes, changes and lists users."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        change = actions.add_parser("set", help="Make or change a user.")
        change.add_argument("name")
        change.add_argument("--password", action="store_true", help="Ask for one, or read it from standard input.")
        accounts.add_permission_option(change, "--grant", "A permission to give.")
        accounts.add_permission_option(change, "--revoke", "A permission to take away.")
        state = change.add_mutually_exclusive_group()
        state.add_argument("--disable", action="store_true", help="Shut out their logins and tokens.")
        state.add_argument("--enable", action="store_true", help="Let them in again.")
        actions.add_parser("list", help="Show each user and their permissions.")

    def handle(self, *args: Any, **options: Any) -> None:
        setup.migrate()
        if options["action"] == "list":
            for user in User.objects.order_by("username"):
                self._show(user)
            return
        password = _new_password() if options["password"] else None
        user = accounts.user_named(options["name"])
        if password:
            user.set_password(password)
        if options["disable"] or options["enable"]:
            user.is_active = options["enable"]
        user.save()
        user.user_permissions.add(*accounts.permissions(options["grant"]))
        user.user_permissions.remove(*accounts.permissions(options["revoke"]))
        self._show(user)

    def _show(self, user: User) -> None:
        rights = ["read", "submit", *(name for name, code in PERMISSIONS.items() if user.has_perm(code))]
        self.stdout.write(f"{user}\t{', '.join(rights) if user.is_active else 'disabled'}")


def _new_password() -> str:
    if sys.stdin.isatty():
        password = getpass("Password: ")
        if getpass("Again: ") != password:
            raise CommandError("The two passwords differ.")
    else:
        password = sys.stdin.readline().rstrip("\r\n")
    try:
        validate_password(password)
    except ValidationError as error:
        raise CommandError(" ".join(error.messages)) from None
    return password

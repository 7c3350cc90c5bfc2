from argparse import ArgumentParser
from typing import Any

from django.core.management import BaseCommand, CommandError

from kubefit.api import tokens
from kubefit.api.management import accounts
from kubefit.simulator.store import setup
from kubefit.simulator.store.models import Token


class Command(BaseCommand):
    """The `kubefit manage token` command."""

    help = "Makes, lists and revokes API tokens."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        create = actions.add_parser("create", help="Print a new token. It cannot be shown again.")
        create.add_argument("user", help="Created if there is none of this name.")
        create.add_argument("--note", default="", help="What the token is for.")
        accounts.add_permission_option(create, "--grant", "A permission for the user, and so for all their tokens.")
        actions.add_parser("list", help="Show each token's id, user, date and note.")
        actions.add_parser("revoke", help="Make a token useless at once.").add_argument("id", help="Or the token.")

    def handle(self, *args: Any, **options: Any) -> None:
        setup.migrate()
        if options["action"] == "create":
            user = accounts.user_named(options["user"])
            if not user.is_active:
                raise CommandError(f"{user} is disabled. See `kubefit manage user set {user} --enable`.")
            user.user_permissions.add(*accounts.permissions(options["grant"]))
            self.stdout.write(tokens.create(user, options["note"]))
        elif options["action"] == "list":
            for token in Token.objects.select_related("user").order_by("created_at"):
                self.stdout.write(f"{token.id}\t{token.user}\t{token.created_at:%Y-%m-%d}\t{token.note}")
        elif not tokens.revoke(options["id"]):
            raise CommandError("There is no such token. `kubefit manage token list` shows their ids.")

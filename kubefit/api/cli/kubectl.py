"""The ``kubectl fit`` plugin: kubefit's questions, asked of the current context in its namespace."""

from importlib import import_module

import click

from kubefit.simulator.schema.questions import QUESTIONS

AS_PLUGIN = "kubefit.as_kubectl_plugin"
"""The key in `click.Context.meta` that makes the current context a question's default cluster."""


class _Questions(click.Group):
    def main(self, *args: object, **settings: object) -> object:  # type: ignore[override]
        return super().main(*args, **{"prog_name": "kubectl fit", **settings})  # type: ignore[call-overload]

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(QUESTIONS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module("kubefit.api.cli.questions").command_for(cmd_name) if cmd_name in QUESTIONS else None

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta[AS_PLUGIN] = True
        own = {flag for parameter in self.get_params(ctx) for flag in parameter.opts}
        if args and args[0].startswith("-") and args[0] not in own:
            # As with kubectl, options may come before the command.
            at = _question_at(args)
            args = ["apps", *args] if at is None else [args[at], *args[:at], *args[at + 1 :]]
        return super().parse_args(ctx, args)


def _question_at(args: list[str]) -> int | None:
    """Return where a question is named. A word after an option that takes a value is that value."""
    command = import_module("kubefit.api.cli.questions").command_for("apps")
    switches = {flag for option in command.params if getattr(option, "is_flag", False) for flag in option.opts}
    for at in range(1, len(args)):
        before = args[at - 1]
        takes_value = before.startswith("-") and before not in switches and "=" not in before and before != "-"
        if args[at] in QUESTIONS and not takes_value:
            return at
    return None


@click.group(cls=_Questions, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="kubefit", message="%(package)s %(version)s")
def main() -> None:
    """Tells you what the cluster of the current context will do before you try it. It is only ever read.

    Without a command, the question is `apps`. It exits with 0 if it fits, 1 if it does not, and 2 on an error.

    \b
    kubectl fit -f shop.yaml
    kubectl fit horizontal deployment/web --replicas 40
    kubectl fit drain --each zone --context prod
    """

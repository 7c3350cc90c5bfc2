"""The ``kubefit`` command. A subcommand's module is imported only when it is run, so that ``--help`` is instant."""

from importlib import import_module

import click

from kubefit.simulator.schema.questions import QUESTIONS

# Section, then command: its module in this package, and its line in the help.
_COMMANDS = {
    "Questions": {name: ("questions", spec.summary) for name, spec in QUESTIONS.items()},
    "Reference": {
        "instance-types": ("instance_types", "List and search instance types, or refresh your copy of them."),
    },
    "Reports": {
        "diff": ("diff", "What differs between two reports?"),
    },
    "Experiments": {
        "trace": ("trace", "Which policy strands the least GPU on this trace?"),
    },
    "Service": {
        "serve": ("service", "Run the web service and its workers."),
        "worker": ("service", "Run one more worker."),
        "sync": ("sync", "Copy a live cluster into a stored one, or into a file."),
        "manage": ("service", "Run a Django management command."),
    },
}
_MODULES = {name: module for section in _COMMANDS.values() for name, (module, _) in section.items()}


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULES:
            return None
        module = import_module(f"{__name__}.{_MODULES[cmd_name]}")
        name = cmd_name.replace("-", "_")
        command: click.Command = module.command_for(name) if name in QUESTIONS else getattr(module, name)
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in _MODULES and not args[0].startswith("-") and not ctx.resilient_parsing:
            from kubefit.scheduling.errors import did_you_mean

            ctx.fail(f'No such command "{args[0]}".{did_you_mean(args[0], _MODULES)}')
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, section in _COMMANDS.items():
            with formatter.section(title):
                formatter.write_dl([(name, summary) for name, (_, summary) in section.items()])


@click.group("kubefit", cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="kubefit", message="%(package)s %(version)s")
def main() -> None:
    """Tells you what your Kubernetes cluster will do before you try it.

    A question exits with 0 if the answer is yes, 1 if it is no, and 2 on an error. If it is unknown, because
    something is unmodelled, the exit code is 0, or 1 with --strict.
    """

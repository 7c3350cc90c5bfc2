"""The names that programs outside kubefit depend on, in a form that can be stored and compared."""

import inspect
import re
from pathlib import Path

import click

from kubefit.api.cli import main
from kubefit.scheduling import framework
from kubefit.simulator import emulators
from kubefit.simulator.store import setup

ROOT = Path(__file__).parents[2]


def public_surface():
    return {"routes": routes(), "flags": flags(), "settings": settings(), "python": python_names()}


def routes():
    """Each route with its method, as `GET api/v1/jobs/<>/`."""
    from django.apps import apps
    from django.urls import get_resolver

    if not apps.ready:
        setup.start()

    def walk(patterns, prefix):
        for pattern in patterns:
            path = prefix + re.sub("<[^>]*>", "<>", str(pattern.pattern))
            if hasattr(pattern, "url_patterns"):
                yield from walk(pattern.url_patterns, path)
            elif view := getattr(pattern.callback, "view_class", None):
                yield from (
                    f"{verb.upper()} {path}" for verb in ("get", "post", "put", "delete") if hasattr(view, verb)
                )
            else:
                yield f"GET {path}"

    return sorted(walk(get_resolver().url_patterns, ""))


def flags():
    """Each command's options and arguments, and each choice that an option has."""
    found = []
    for name in main.list_commands(None):
        for parameter in main.get_command(None, name).params:
            choices = parameter.type.choices if isinstance(parameter.type, click.Choice) else ()
            spellings = parameter.opts if isinstance(parameter, click.Option) else ["ARGUMENT"]
            found += [f"{name} {flag}" for flag in spellings]
            found += [f"{name} {flag}={choice}" for flag in spellings for choice in choices]
    return sorted(found)


def settings():
    """The environment variables that the docs name and the source reads."""
    documented = set(re.findall(r"`(KUBEFIT_\w+|\w+_URL)`", (ROOT / "docs/reference/settings.md").read_text()))
    source = "".join(path.read_text() for path in (ROOT / "kubefit").rglob("*.py"))
    return sorted(
        name for name in documented if f'"{name}"' in source or f'"{name.removeprefix("KUBEFIT_")}"' in source
    )


def python_names():
    """`simulate`, the classes that the framework exports, and the arguments of their documented methods."""
    methods = {
        "Plugin": "pre_enqueue sort_key applies pre_filter filter post_filter score reserve pre_bind unreserve bind",
        "Rejection": "curable final",
    }
    functions = {"simulate": emulators.simulate}
    functions |= {name: getattr(framework, name) for name in ("Cause", "FixedFilter", "FixedScorer", "NodeFilter")}
    for owner, names in methods.items():
        functions |= {f"{owner}.{name}": getattr(getattr(framework, owner), name) for name in names.split()}
    for base in (framework.Filter, framework.Scorer):
        members = inspect.getmembers(base, inspect.isfunction)
        functions |= {f"{base.__name__}.{name}": method for name, method in members if not name.startswith("_")}
    arguments = (
        f"{name} argument {position}: {argument}"
        for name, function in functions.items()
        for position, argument in enumerate(inspect.signature(function).parameters)
    )
    return sorted([*framework.__all__, *arguments])

"""Finds the instance types that a name such as `aws:m7i.large`, or a pattern such as `aws:m7*`, stands for."""

import re
from collections.abc import Callable, Collection
from fnmatch import translate
from typing import NamedTuple

from kubefit.scheduling.errors import InputError, did_you_mean
from kubefit.scheduling.text import listed, shown
from kubefit.simulator.instance_types.catalogue import InstanceType, catalogue_of, type_named
from kubefit.simulator.instance_types.providers import PROVIDERS, Provider

_LONGEST = 200


class Choice(NamedTuple):
    """The types that a pattern keeps, and those that it leaves out by the word for why."""

    kept: list[InstanceType]
    left_out: dict[str, list[InstanceType]]


def is_pattern(text: str) -> bool:
    return any(character in text for character in "*?[")


def provider_of(text: str) -> Provider:
    prefix, colon, _ = text.strip().lower().partition(":")
    if colon and prefix in PROVIDERS:
        return PROVIDERS[prefix]
    known = type_named(text.rpartition(":")[2].strip())
    hint = f' Did you mean "{known.id}"?' if known else ""
    raise InputError(f'"{shown(text)}" must begin with one of {listed(f"{name}:" for name in PROVIDERS)}.{hint}')


def matching(text: str) -> list[InstanceType]:
    """Return all the types that a name or a pattern matches. It is an error if there are none."""
    provider, name = provider_of(text), text.partition(":")[2].strip().lower()[:_LONGEST]
    types = catalogue_of(provider).types
    if name in types:
        return [types[name]]
    matches = re.compile(translate(name)).match
    if found := [machine for key, machine in types.items() if matches(key) or matches(key.removeprefix("standard_"))]:
        return found
    if elsewhere := type_named(name):
        hint = f' Did you mean "{elsewhere.id}"?'
    else:
        hint = "" if is_pattern(name) else did_you_mean(f"{provider.name}:{name}", (own.id for own in types.values()))
    problem = "matches no instance type" if is_pattern(name) else "is not a known instance type"
    raise InputError(f'"{shown(text)}" {problem}.{hint} `kubefit instance-types {provider.name}` lists them.')


def choose(
    types: list[InstanceType],
    architectures: Collection[str],
    is_priced: Callable[[InstanceType], bool],
    selected: Collection[str] = (),
) -> Choice:
    """Leave out of a pattern's types those that few would want, unless pods select them by name.

    A pattern that matches nothing else has asked for them, as `aws:t3*` has for burstable types.
    """
    rules: dict[str, Callable[[InstanceType], bool]] = {
        "burstable": lambda machine: machine.is_burstable,
        "metal": lambda machine: machine.is_metal,
        "unpriced": lambda machine: not is_priced(machine),
        "architecture": lambda machine: machine.arch not in architectures,
    }
    # `aws:t*` asks for the T families, although it matches Trainium too.
    if all(machine.is_burstable or machine.name.startswith("trn") for machine in types):
        del rules["burstable"]
    left_out = {}
    for word, applies in rules.items():
        unwanted = {machine.name: machine for machine in types if applies(machine) and machine.name not in selected}
        if 0 < len(unwanted) < len(types):
            types, left_out[word] = [own for own in types if own.name not in unwanted], list(unwanted.values())
    return Choice(types, left_out)

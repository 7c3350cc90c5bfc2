"""Compiles and runs the CEL selectors of device classes and requests, with cel-expr-python.

The library is imported when the first selector is compiled.
"""

import re
from collections.abc import Iterator
from functools import cache, lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

from kubefit.scheduling.plugins.dynamic_resources.cel.cost import MAX_COST, cost_of, has_large_types
from kubefit.scheduling.plugins.dynamic_resources.cel.functions import FUNCTIONS, semver, tagged_quantity
from kubefit.scheduling.plugins.dynamic_resources.cel.tokens import is_string, plain_text, tokens_of
from kubefit.scheduling.plugins.dynamic_resources.objects import Attribute

MAX_LENGTH = 10 * 1024
"""The API server's limit, in bytes."""

_EXTENSIONS = ("bindings", "lists", "optional", "sets", "strings", "two-var-comprehensions")
_MAPS = ("attributes", "capacity")
_PADDED = "device_with_every_domain"
_NOT_HERE = re.compile(
    r"url|isURL|ip|isIP|cidr|isCIDR|format|validate|isSorted|sum|min|max|indexOf|lastIndexOf|includes|range|findAll"
)
"""The functions that Kubernetes has, and that the library lacks or has for other types only."""
_MESSAGES = (
    (r'Key not found in map : "?(.*?)"?$', r"no such key: \1"),
    (r"No matching overloads found.*", "no such overload"),
    (r"divide by zero", "division by zero"),
)
_NUMBER_COMPARISON = re.compile(r"overload for '_[<>]=?_' applied to '\((u?int|double), (u?int|double)\)")


class DeviceFacts(NamedTuple):
    """All that a selector can see of a device. Names have their domains."""

    driver: str
    attributes: tuple[tuple[str, Attribute], ...]
    capacity: tuple[tuple[str, int], ...]
    """In thousandths."""
    allows_sharing: bool


class Selector:
    """One compiled expression. If it is `invalid` or `unsupported`, it has no program."""

    def __init__(self, expression: str) -> None:
        self.invalid: str | None = None
        """Why the API server would refuse it."""
        self.unsupported: str | None = None
        """Why it cannot be run here. It is then taken to match every device."""
        self.names: frozenset[str] | None = frozenset()
        """The attributes and capacities that it reads, without their domains. None stands for all."""
        self.cost = 0
        """A bound on the work of one evaluation."""
        if len(expression.encode()) > MAX_LENGTH:
            self.invalid = f"may not be more than {MAX_LENGTH} bytes"
            return
        # The checker takes `device.driver` for a variable, which `has` cannot test.
        expression = re.sub(r"\bhas\(\s*device\.(\w+)\s*\)", r"has(dyn(device).\1)", expression)
        self._tokens = tokens_of(expression)
        self._texts = {text for token in self._tokens if (text := plain_text(token))}
        self._programs: dict[frozenset[str], Any] = {}
        if has_large_types(self._tokens):
            self.unsupported = "could take too long to compile"
            return
        self._check(expression)
        if not self.invalid and not self.unsupported:
            self.names = _names_read(self._tokens)

    def matches(self, device: DeviceFacts) -> bool | str:
        """Return whether it selects the device, or the text of the error that the scheduler would meet."""
        if self.invalid or self.unsupported:
            return f"CEL compile error: {self.invalid}" if self.invalid else True
        versions = frozenset(name.rpartition("/")[2] for name, value in device.attributes if value.version)
        try:
            result = self._program(versions).eval(data=self._variables(device))
        except (RuntimeError, ValueError) as error:  # The library raises when its budget for loops is used up.
            return f"CEL runtime error: {_reworded(str(error))}"
        value, kind = result.value(), result.type().name().lower()
        if kind == "error":
            return f"CEL runtime error: {_reworded(value)}"
        if kind != "bool":
            conversion = f"unsupported type conversion from '{kind}' to bool"
            return f"CEL runtime error: CEL result of type {kind} could not be converted to bool: {conversion}"
        return bool(value)

    def _check(self, expression: str) -> None:
        try:
            result = _environment().compile(expression).return_type().name()
        except ImportError:
            self.unsupported = (
                "needs the package cel-expr-python, which is not installed or has no build for this system"
            )
            return
        except RuntimeError as error:
            problems = re.findall(r"ERROR: <input>:(.*)", str(error)) or [_reworded(str(error))]
            named = (re.search(r"(?:reference to|overload for) '(\w+)'", problem) for problem in problems)
            if lacking := next((match[1] for match in named if match and _NOT_HERE.fullmatch(match[1])), None):
                self.unsupported = f"calls {lacking}(), which kubefit's CEL library lacks"
            elif "recursion limit" in problems[0]:
                self.unsupported = "is nested too deeply"
            elif not all(map(_NUMBER_COMPARISON.search, problems)):  # Kubernetes allows `1 < 1.5`.
                self.invalid = f"compilation failed: ERROR: <input>:{problems[0][:200]}"
            result = "BOOL"
        if result not in ("BOOL", "DYN"):
            self.invalid = f"must evaluate to bool or the unknown type, not {result.lower()}"
        if not self.invalid and not self.unsupported:
            self.cost = min(cost_of(self._tokens), MAX_COST + 1)
            if "range" in self._tokens and "lists" in self._tokens:
                self.unsupported = "calls lists.range(), whose cost is not known beforehand"
            elif self.cost > MAX_COST:
                self.unsupported, self.cost = "could take too long to run", 0

    def _program(self, versions: frozenset[str]) -> Any:
        """Return the program for a device on which these attributes are versions."""
        if versions not in self._programs:
            source = " ".join(_adapted(self._tokens, versions))
            try:
                self._programs[versions] = _environment().compile(source)
            except RuntimeError:
                self._programs[versions] = _environment().compile(source, disable_check=True)
        return self._programs[versions]

    def _variables(self, device: DeviceFacts) -> dict[str, Any]:
        maps: dict[str, dict[str, dict[str, Any]]] = {
            "attributes": _by_domain((name, _plain(value)) for name, value in device.attributes),
            "capacity": _by_domain((name, tagged_quantity(milli)) for name, milli in device.capacity),
        }
        fields: dict[str, Any] = {"driver": device.driver, "allowMultipleAllocations": device.allows_sharing, **maps}
        empty: dict[str, dict[str, Any]] = {domain: {} for domain in (device.driver, *self._texts)}
        variables = {"device": fields, _PADDED: {name: empty | domains for name, domains in maps.items()}}
        return variables | {f"{owner}.{name}": value for owner, of in variables.items() for name, value in of.items()}


compiled = lru_cache(maxsize=1024)(Selector)


@lru_cache(maxsize=16_384)
def evaluated(expression: str, device: DeviceFacts) -> bool | str:
    """Return `Selector.matches`. A prediction asks again for every plan, and a costly selector must run only once."""
    return compiled(expression).matches(device)


def _plain(attribute: Attribute) -> Any:
    if attribute.version is not None:
        return semver(attribute.version)
    return next((value for value in (attribute.text, attribute.number, attribute.flag) if value is not None), None)


def _by_domain(values: Iterator[tuple[str, Any]]) -> dict[str, dict[str, Any]]:
    domains: dict[str, dict[str, Any]] = {}
    for qualified, value in values:
        domain, _, name = qualified.rpartition("/")
        domains.setdefault(domain, {})[name] = value
    return domains


def _adapted(tokens: list[str], versions: frozenset[str]) -> Iterator[str]:
    """Yield the tokens, changed in the two places where the library's plain maps differ from Kubernetes' types."""
    for index, token in enumerate(tokens):
        after = [*tokens[index + 1 : index + 4], "", "", ""]
        # Indexing by an unknown domain gives an empty map, though `in` does not find that domain.
        is_map = token == "device" and after[0] == "." and after[1] in _MAPS
        is_indexed = is_map and (after[2] == "[" or (after[2] == "," and _is_bound_to_be_indexed(tokens, index)))
        yield _PADDED if is_indexed else token
        # Comparing a version with a literal is an error, as adding to it is here. It would otherwise be false.
        name = plain_text(tokens[index - 1]) if token == "]" else token if tokens[index - 1] == "." else None
        if name in versions and after[0] in ("==", "!=") and (is_string(after[1]) or after[1][:1].isdigit()):
            yield "+ dyn(0)"


def _is_bound_to_be_indexed(tokens: list[str], index: int) -> bool:
    """Return whether `cel.bind` names the value at this position, and that name is only ever indexed."""
    match tokens[max(index - 4, 0) : index]:
        case ["bind", "(", name, ","]:
            return all(after == "[" for token, after in pairwise(tokens[index:]) if token == name)
    return False


def _names_read(tokens: list[str]) -> frozenset[str] | None:
    names = set()
    for index in (index for index, token in enumerate(tokens) if token == "device"):
        match [token for token in tokens[index + 1 : index + 11] if token != "?"]:
            case [".", "driver" | "allowMultipleAllocations", *_]:
                pass
            case [".", _, "[", domain, "]", ".", name, *rest] if is_string(domain) and rest[:1] != ["("]:
                names.add(name)
            case [".", _, "[", domain, "]", "[", key, "]", *_] if is_string(domain) and (text := plain_text(key)):
                names.add(text)
            case _:
                return None
    return frozenset(names)


def _reworded(error: str) -> str:
    text = re.sub(r"^[A-Z_]+: | \[[A-Z_]+\]$", "", error)
    for ours, theirs in _MESSAGES:
        text = re.sub(ours, theirs, text)
    return text[:200]


@cache
def _environment() -> Any:
    from cel_expr_python import cel

    kinds = cel.Type
    tagged = kinds.Map(kinds.INT, kinds.STRING)
    types = {"tagged": tagged, "string": kinds.STRING, "int": kinds.INT, "bool": kinds.BOOL, "double": kinds.DOUBLE}

    def overload(name: str, signature: str, code: Any) -> Any:
        *parameters, _, result = signature.split()
        return cel.Overload(f"{name} {signature}", types[result], [types[p] for p in parameters], name[0] == ".", code)

    def extract(text: str, pattern: str) -> str:
        # The library would return the first group, and `find` returns the whole match.
        pattern = re.sub(r"(\\.|\[[^\]]{0,200}\])|\((?!\?)", lambda match: match[1] or "(?:", pattern)
        found = _finder().eval(data={"text": text, "pattern": pattern})
        if found.type() == kinds.ERROR:
            raise ValueError(_reworded(found.value()))
        return str(found.value())

    functions = FUNCTIONS | {".find": {"string string -> string": extract}}
    maps = {
        "attributes": kinds.Map(kinds.STRING, kinds.Map(kinds.STRING, kinds.DYN)),
        "capacity": kinds.Map(kinds.STRING, kinds.Map(kinds.STRING, tagged)),
    }
    variables = {f"{owner}.{name}": kind for name, kind in maps.items() for owner in ("device", _PADDED)}
    variables |= {"device.driver": kinds.STRING, "device.allowMultipleAllocations": kinds.BOOL}
    return cel.NewEnv(
        config=cel.NewEnvConfigFromYaml(f"extensions: [{', '.join(f'{{name: {name}}}' for name in _EXTENSIONS)}]"),
        variables=variables | {"device": kinds.Map(kinds.STRING, kinds.DYN)},
        functions=[
            cel.FunctionDecl(name.lstrip("."), [overload(name, *entry) for entry in overloads.items()])
            for name, overloads in functions.items()
        ],
    )


@cache
def _finder() -> Any:
    """Return the program behind `find`. It uses RE2, whose time is linear, as that of Python's `re` is not."""
    from cel_expr_python import cel

    config = cel.NewEnvConfigFromYaml("extensions: [{name: optional}, {name: regex}]")
    environment = cel.NewEnv(config=config, variables={"text": cel.Type.STRING, "pattern": cel.Type.STRING})
    return environment.compile("regex.extract(text, pattern).orValue('')")

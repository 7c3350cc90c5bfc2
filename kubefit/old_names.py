"""Keeps `import simulator.emulators` and its like working, for code that leaves out the `kubefit.` in front.

The top-level modules `api`, `workers`, `simulator` and `scheduling` only call `stand_in`. kubefit never imports them.
"""

import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec, module_from_spec
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any


def stand_in(name: str) -> None:
    """Make the top-level module `name` be the program's own if it has one, and otherwise `kubefit.<name>`."""
    if spec := _programs_own(name):
        sys.modules[name] = module = module_from_spec(spec)
        if spec.loader:
            spec.loader.exec_module(module)
    else:
        sys.meta_path.insert(0, _Aliases(name))
        sys.modules[name] = import_module(f"kubefit.{name}")


def _programs_own(name: str) -> ModuleSpec | None:
    """A module that ours would hide: one that comes later on the path, or a package without `__init__.py`."""
    elsewhere = [entry for entry in sys.path if not Path(entry, "kubefit/__init__.py").exists()]
    for finder in sys.meta_path:
        spec = finder.find_spec(name, elsewhere if finder is PathFinder else None)
        if spec and spec.origin:
            return spec
        if spec and (folders := list(spec.submodule_search_locations or ())):
            spec.submodule_search_locations = folders  # Or the whole path would be searched again.
            if any(any(Path(folder).rglob("*.py")) for folder in folders):
                return spec
    return None


class _Aliases:
    """The finder and loader of one old package's modules. Each is the very module of `kubefit`, and never a copy."""

    def __init__(self, package: str) -> None:
        self._prefix = f"{package}."

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        real = find_spec(f"kubefit.{name}") if name.startswith(self._prefix) else None
        if real is None:
            return None
        loader: Any = self
        return ModuleSpec(name, loader, origin=real.origin, is_package=real.submodule_search_locations is not None)

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = import_module(f"kubefit.{module.__name__}")

    def get_code(self, name: str) -> CodeType:
        """What `python -m` runs."""
        real: Any = find_spec(f"kubefit.{name}")
        code: CodeType = real.loader.get_code(real.name)
        return code

"""The entry point. Every public module of this package holds a gate type."""

from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules

from gatekeeper.plugin import Gate


def gatekeeper_gates() -> Iterator[type[Gate]]:
    for found in iter_modules([str(Path(__file__).parent)]):
        if not found.name.startswith("_"):
            module = import_module(f"{__package__}.{found.name}")
            for member in vars(module).values():
                if isinstance(member, type) and member.__module__ == module.__name__ and "type" in vars(member):
                    yield member

"""The entry point. Every public module of this package holds a capture format."""

from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules

from gatekeeper.plugin import Reader


def gatekeeper_formats() -> Iterator[type[Reader]]:
    for found in iter_modules([str(Path(__file__).parent)]):
        if not found.name.startswith("_"):
            module = import_module(f"{__package__}.{found.name}")
            for member in vars(module).values():
                if isinstance(member, type) and member.__module__ == module.__name__ and "format" in vars(member):
                    yield member

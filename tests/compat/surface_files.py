"""The lists in surface/, and what counts as breaking one. As a program, it rewrites added.txt."""

from tests.compat.listing.surface import surface
from tests.compat.stored import HERE, RELEASES

REWRITE = "python -m tests.compat.surface_files"
_REQUIRES = " requires "


def read(name):
    return set((HERE / "surface" / f"{name}.txt").read_text().splitlines())


def write(name, lines):
    (HERE / "surface" / f"{name}.txt").write_text("".join(f"{line}\n" for line in sorted(lines)))


def breaks(released, today):
    """A line with "requires" is a demand on the caller: it may go, but nothing released may gain one."""
    gone = [f"gone: {line}" for line in released - today if _REQUIRES not in line]
    demands = [line for line in today - released if _REQUIRES in line and line.split(_REQUIRES)[0] in released]
    return sorted(gone + [f"new demand: {line}" for line in demands])


def additions(today):
    return today.difference(*map(read, RELEASES))


if __name__ == "__main__":
    write("added", additions(surface()))

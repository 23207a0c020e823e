"""One way of calling a function. The checker and the compiler both go by its signature."""

from collections.abc import Callable
from typing import Any, NamedTuple


class Overload(NamedTuple):
    """A method's `function` starts with a dot, and its subject is the first operand."""

    function: str
    signature: str
    run: Callable[..., Any] | None
    """None where the checker accepts operands that the compiler treats itself, or that never have a value."""
    is_metered: bool = False
    """Then `run` is given the meter before the operands."""

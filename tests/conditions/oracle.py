import os
from importlib.util import find_spec

import pytest


def reference():
    """The `Condition` that runs on the CEL library. Without the library the test is skipped, except in CI."""
    if find_spec("cel_expr_python") is None and not os.environ.get("CI"):
        pytest.skip("cel-expr-python, the oracle, is not installed")
    from tests.conditions.reference.condition import Condition

    return Condition

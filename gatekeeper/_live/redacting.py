"""The redaction that a recording can be made with."""

from collections.abc import Callable
from typing import Any

from gatekeeper._model.errors import GatekeeperError
from gatekeeper._model.events import Event


def redaction() -> Callable[[Any], Event]:
    raise GatekeeperError("this build cannot redact a recording")

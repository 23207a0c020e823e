from dataclasses import dataclass

from gatekeeper.plugin import Answer, Gate


@dataclass(kw_only=True)
class Withhold(Gate):
    """Withholds every result that it applies to."""

    type = "withhold"
    stage = "result"

    def check(self, call, context):
        return Answer("object", "always")

from dataclasses import dataclass
from typing import Annotated

from gatekeeper.plugin import Answer, ArgumentGate, Context, SettingError, ToolCall


@dataclass(kw_only=True)
class MaxLength(ArgumentGate):
    """Objects when a text is too long."""

    type = "max_length"

    max: Annotated[int, "the most characters allowed"]

    def prepare(self) -> None:
        super().prepare()
        if self.max < 0:
            raise SettingError("max", "'max' cannot be negative")

    def check(self, call: ToolCall, context: Context) -> Answer | None:
        for place, text in self.paths.texts(call):
            if len(text) > self.max:
                # The label and the length say why, without quoting the text.
                return Answer("object", "max", f"{place.label} is too long", [place.label], self.max, len(text))
        return None

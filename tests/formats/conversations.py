"""Reading a made-up log, and seeing its calls as the engine pairs them."""

from gatekeeper import Message, ToolCall, ToolResult, convert, read_capture
from gatekeeper._model.events import Unreadable
from gatekeeper.plugin import Turn, Unsupported
from tests.helpers import write_lines


class Log:
    """Also checks that the format is recognised, and that a conversion reads back to the same events."""

    def __init__(self, folder, expected_format, *records):
        self.path = write_lines(folder / "log.jsonl", *records)
        capture = read_capture(self.path)
        self.events = list(capture)
        assert capture.inputs[0].format == expected_format
        converted = folder / "converted.jsonl"
        converted.write_text("".join(convert(self.events)))
        assert list(read_capture(converted, format="native")) == self.events

    def of(self, kind):
        return [event for event in self.events if isinstance(event, kind)]

    @property
    def calls(self):
        return self.of(ToolCall)

    @property
    def pairs(self):
        """Tool and arguments, and then the result and status of those that were answered."""
        rows, waiting = [], {}
        for event in self.events:
            if isinstance(event, ToolCall):
                rows.append([event.tool, event.arguments])
                waiting.setdefault((event.session, event.id), []).append(rows[-1])
            elif isinstance(event, ToolResult):
                waiting[event.session, event.id].pop().extend([event.result, event.status])
        return list(map(tuple, rows))

    @property
    def sessions(self):
        """The tools of each session that has calls, with the file's name left out."""
        sessions = {}
        for call in self.calls:
            sessions.setdefault(call.session.removeprefix(str(self.path)), []).append(call.tool)
        return sessions

    @property
    def said(self):
        return [(each.source, each.text) for each in self.of(Message) if each.role == "user"]

    @property
    def turns(self):
        return [(turn.finish_reason, turn.input_tokens, turn.output_tokens) for turn in self.of(Turn)]

    @property
    def unreadable(self):
        return [(each.line, each.cause) for each in self.of(Unreadable)]

    @property
    def unsupported(self):
        return [each.kind for each in self.of(Unsupported)]

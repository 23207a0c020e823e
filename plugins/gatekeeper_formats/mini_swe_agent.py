from collections.abc import Iterator
from itertools import islice
from typing import Any

from gatekeeper.plugin import (
    NOT_RECORDED,
    Accounted,
    Message,
    Pattern,
    RecordError,
    SessionInfo,
    SettingError,
    ToolCall,
    ToolResult,
    Turn,
)
from gatekeeper_formats._bodies import is_reply, reply_steps
from gatekeeper_formats._chat import message_steps, role_of
from gatekeeper_formats._results import printed_value
from gatekeeper_formats._steps import Broken, Step, each, identifier, listed, mapping, moment, text_of, word
from gatekeeper_formats._transcript import Transcript, TranscriptReader
from gatekeeper_formats._written_calls import is_observation

_USUAL_ACTION = r"```(?:bash|mswea_bash_command)\s*\n(.*?)\n```"
_REFUSED = ("Command not executed.", "Commands not executed.")
_TYPED = ("Interrupted by user:", "The user added a new task:")
# It stands in for the output of a refused command, and also of the one that ended the run.
_NO_OUTPUT = "action was not executed"


class MiniSweAgent(TranscriptReader):
    """Trajectories of mini-swe-agent, with commands written in the text or sent as tool calls."""

    format = "mini-swe-agent"
    # Its messages are those of the model APIs.
    priority = 1

    @classmethod
    def recognises(cls, record: Any) -> bool:
        named = str(record.get("trajectory_format")).startswith("mini-swe-agent")
        return named or "mini_version" in mapping(record.get("info"))

    def take(self, record: Any) -> None:
        if not isinstance(record.get("messages"), list):
            raise RecordError("a trajectory has no list of messages")
        info = mapping(record.get("info"))
        config = {part: mapping(settings) for part, settings in mapping(info.get("config")).items()}
        run = _MiniRun(_action_pattern(config))
        episode = Transcript(self.output, self.new_session())
        episode.cwd = word(config.get("environment", {}).get("cwd"))
        labels = {"instance_id": record.get("instance_id"), "exit_status": info.get("exit_status")}
        episode.add(SessionInfo(labels={key: value for key, value in labels.items() if value}))
        episode.add(Accounted(config.get("model", {}).get("outputs")))  # A scripted model's script.
        episode.extend(each(record["messages"], run.steps, "a message"))
        episode.end()

    def owner_of(self, damaged: str) -> str:
        # No trajectory goes on in another record.
        return self.new_session()


class _MiniRun:
    """Version 2 lists what it ran in each message's `extra`. Version 1 ran a reply's one match of a pattern."""

    def __init__(self, action: Pattern) -> None:
        self._action = action
        self._waiting: list[str | None] = []
        self._started = False

    def steps(self, message: dict[str, Any]) -> Iterator[Step]:
        extra = mapping(message.get("extra"))
        when = moment(extra.get("timestamp", message.get("timestamp")))
        for step in self._steps(message, extra):
            if isinstance(step, (Turn, Message, ToolCall, ToolResult)):
                step.timestamp = when
            yield step

    def _steps(self, message: dict[str, Any], extra: dict[str, Any]) -> Iterator[Step]:
        role, text = role_of(message), text_of(message.get("content", message.get("output")))
        if role == "assistant" or is_reply(message) or extra.get("actions"):
            yield from self._reply(message, extra)
        elif role == "tool" or message.get("type") == "function_call_output" or "raw_output" in extra:
            if extra.get("exception_info") != _NO_OUTPUT:
                yield self._answer(_result(text, extra), message.get("tool_call_id", message.get("call_id")))
        elif message.get("role") == "exit":
            if extra.get("exit_status") == "Submitted" and len(self._waiting) <= 1:
                yield self._answer(ToolResult(text, error=False))
        elif role == "user" and self._started:
            yield from self._note(text or "", extra)
        elif role is None:
            raise RecordError("a message has no known role, and its text may be a command")
        else:
            self._started = self._started or role == "user"
            yield from message_steps(message)

    def _reply(self, message: dict[str, Any], extra: dict[str, Any]) -> Iterator[Step]:
        self._started, self._waiting = True, []
        if "role" in message:
            response = mapping(extra.get("response"))
            choice = mapping(next(iter(response.get("choices") or ()), None))
            ending = {"finish_reason": choice.get("finish_reason"), "usage": response.get("usage")}
            steps = list(message_steps(ending | message | {"extra": None}))
        else:
            steps = reply_steps(message)[0]
        sent = {step.id for step in steps if isinstance(step, ToolCall)}
        if "actions" in extra:
            actions = listed(extra["actions"], "actions")
        else:
            actions = [] if sent else self._written(text_of(message["content"]) or "")
        for action in actions:
            if (call_id := identifier(action.get("tool_call_id"))) is None or call_id not in sent:
                steps.append(ToolCall("bash", {"command": action["command"]}, call_id))
        self._waiting = [step.id for step in steps if isinstance(step, ToolCall)]
        yield from steps

    def _written(self, text: str) -> list[dict[str, str]]:
        found = list(islice(self._action.find_all(text, 1), 2))
        return [{"command": text[start:end].strip()} for start, end in found if len(found) == 1]

    def _note(self, text: str, extra: dict[str, Any]) -> Iterator[Step]:
        """A user's message after the task: a refusal, a complaint about the reply, or in version 1 an output."""
        if text.startswith(_REFUSED):
            while self._waiting:
                yield self._answer(ToolResult(text, error=True, status="denied"))
            yield Message("user", text)
        elif text.startswith(_TYPED):
            yield Message("user", text)
        elif "interrupt_type" not in extra and (self._waiting or is_observation(text)):
            yield self._answer(_result(text, extra))
        else:
            if is_reply(extra.get("response")):
                yield from _rejected(extra["response"], text)
            yield Message("user", text, source="host")

    def _answer(self, result: ToolResult, call_id: Any = None) -> Step:
        result.id = identifier(call_id) or next(iter(self._waiting), None)
        if result.id not in self._waiting:
            return Broken("a command's output follows no command that can be read")
        self._waiting.remove(result.id)
        return result


def _action_pattern(config: dict[str, dict[str, Any]]) -> Pattern:
    """In RE2, since the log supplies it."""
    own = word(config.get("agent", {}).get("action_regex")) or word(config.get("model", {}).get("action_regex"))
    try:
        return Pattern(f"(?s){own or _USUAL_ACTION}")
    except SettingError:
        raise RecordError("its action_regex is not valid RE2, so its commands cannot be found") from None


def _rejected(response: dict[str, Any], complaint: str) -> Iterator[Step]:
    """A malformed reply is kept only beside the complaint about it. None of its calls ran."""
    steps = [step for step in reply_steps(response)[0] if isinstance(step, (Turn, ToolCall))]
    yield from steps
    for call in steps:
        if isinstance(call, ToolCall):
            yield ToolResult(complaint, id=call.id, error=True, status="denied")


def _result(text: str | None, extra: dict[str, Any]) -> ToolResult:
    if "raw_output" in extra:
        return ToolResult(extra["raw_output"], error=extra.get("returncode") != 0)
    if text is None:
        return ToolResult(NOT_RECORDED)
    if text.startswith("<returncode>"):
        code, _, shown = text.removeprefix("<returncode>").partition("</returncode>")
        shown = shown.strip()
        if shown.startswith("<output>\n") and shown.endswith("</output>"):
            return ToolResult(shown.removeprefix("<output>\n").removesuffix("</output>"), error=code != "0")
        return ToolResult(shown or NOT_RECORDED, error=code != "0", masked="<elided_chars>" in shown)
    output = mapping(printed_value(text.removeprefix("Observation: ")))
    if text.startswith("Observation: ") and {"output", "returncode"} <= output.keys():
        return ToolResult(output["output"], error=output["returncode"] != 0)
    return ToolResult(text, error=True if text.startswith("The last command <command>") else None)

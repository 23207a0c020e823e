"""A tool's answer as the one value that gates judge, and their rewrite of it as a valid answer again."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeAlias

from gatekeeper._hosts.mcp.tools import Tools
from gatekeeper._hosts.mcp.wire import INTERNAL_ERROR, Json, Refused, WireLine, mapping, parse, refusal
from gatekeeper._live.decision import Decision
from gatekeeper._model.decoding import decode_result
from gatekeeper._model.sameness import same_value

_STRUCTURED = "structuredContent"
_FRAME = ("isError", "resultType", "_meta")
_RELATED_TASK = "io.modelcontextprotocol/related-task"
_LINK_TEXTS = ("uri", "name", "title", "description")
_UNFIT = "The tool ran, but a policy changed its result, which no longer fits the tool's output schema."

# Keys that only hold a value, because structured content must be an object. Any other key says something of its own.
_WRAPPERS = ("result", "content", "text", "output")

_Copy: TypeAlias = Callable[[Any], Any]


class ToolAnswer:
    """The `result` or `error` of a message or of a task. `seen` is what the gates judge.

    That is the tool's own output where possible, so that a policy reads it as it does on every other path.
    """

    def __init__(self, holder: Json) -> None:
        self._holder = holder
        self._error = holder.get("error")
        self._result = mapping(holder.get("result"))
        self.failed = self._error is not None or bool(self._result.get("isError"))
        self.seen: Any = self._read_result() if self._error is None else self._read_error()

    def withheld(self, why: str) -> Json:
        """The holder with a refusal in place of the answer."""
        task = mapping(self._result.get("_meta")).get(_RELATED_TASK)
        return self._with("result", refusal(why) | ({"_meta": {_RELATED_TASK: task}} if task else {}))

    def decided(self, decision: Decision, tools: Tools) -> Json:
        """What the client gets: the very same holder if the gates allow it."""
        if not decision.proceeds:
            return self.withheld(decision.refusal)
        if decision.action == "allow":
            return self._holder
        if self._error is not None:
            return self._with("error", self._write_error(decision.result))
        result, tool = self._write_result(decision.result), decision.call.tool
        if self._echo:
            result[_STRUCTURED] = self._echo(result["content"])
        if _STRUCTURED in result and not tools.accepts(tool, self._result.get(_STRUCTURED), result[_STRUCTURED]):
            unfit = result.pop(_STRUCTURED)
            result["content"] += [] if self._echo or (self._mirror and self._has_text) else [_text_block(unfit)]
        if _STRUCTURED in self._result.keys() - result.keys() and not self.failed and tools.promises_structure(tool):
            # Only a failure may lack the promised structure. For a success, the client would raise.
            result |= {"content": [*result["content"], _text_block(_UNFIT)], "isError": True}
        return self._with("result", result)

    def _with(self, key: str, value: Json) -> Json:
        return {name: item for name, item in self._holder.items() if name not in ("result", "error")} | {key: value}

    def _read_error(self) -> Any:
        if not isinstance(self._error, dict):
            return self._error
        told = {key: value for key, value in self._error.items() if key != "code" and value is not None}
        return told["message"] if told.keys() == {"message"} else told

    def _write_error(self, shown: Any) -> Json:
        told = shown if isinstance(mapping(shown).get("message"), str) else {"message": decode_result(shown, "text")}
        return {**told, "code": mapping(self._error).get("code", INTERNAL_ERROR)}

    def _read_result(self) -> Any:
        # The structured content, if it only repeats: made from what the gates see, or from the content blocks.
        self._mirror: _Copy | None = None
        self._echo: _Copy | None = None
        self._is_list = self._has_text = False
        content = self._result.get("content")
        self._blocks: list[Any] = content if isinstance(content, list) else []
        if not isinstance(self._holder.get("result"), dict):
            return self._holder.get("result")
        other = {key: value for key, value in self._result.items() if key not in _FRAME and value is not None}
        if isinstance(content, list):
            del other["content"]
        texts = [block["text"] for block in self._blocks if _is_text(block)]
        resources = [_readable(block) for block in self._blocks if _is_resource(block)]
        text, self._has_text = "\n".join(texts), bool(texts)
        structured: Any = other.get(_STRUCTURED)
        echoes = _echoes(structured, of_text=bool(texts and (resources or len(other) > 1))) if self._blocks else []
        self._echo = next((each for each in echoes if same_value(each(self._blocks), structured)), None)
        if self._echo:
            del other[_STRUCTURED]
        elif other.keys() == {_STRUCTURED} and not resources:
            if _is_list_of(texts, structured):
                self._mirror, self._is_list = lambda items: {"result": items}, True
                return structured["result"]
            if not texts:
                self._mirror = lambda value: value
                return structured
            self._mirror = next((each for each in _mirrors(structured) if same_value(each(text), structured)), None)
        if self._mirror or not (other or resources):
            return text
        parts = {"text": text, "resources": resources, "other": other}
        parts[_STRUCTURED] = other.pop(_STRUCTURED, None)
        return {key: part for key, part in parts.items() if part or (key == _STRUCTURED and part is not None)}

    def _write_result(self, shown: Any) -> Json:
        result = {key: self._result[key] for key in _FRAME if key in self._result}
        if self._mirror:
            result[_STRUCTURED] = self._mirror(shown)
            if not self._has_text:
                return result | {"content": self._content([])}
        if self._is_list and isinstance(shown, list):
            return result | {"content": self._content([decode_result(item, "text") for item in shown])}
        if not self._mirror and isinstance(self.seen, dict) and self._has_its_parts(shown):
            result |= shown.get("other", {}) | {key: shown[key] for key in shown.keys() & {_STRUCTURED}}
            texts = [decode_result(shown["text"], "text")] if "text" in shown else []
            return result | {"content": self._content(texts, shown.get("resources", []))}
        return result | {"content": self._content([decode_result(shown, "text")])}

    def _has_its_parts(self, shown: Any) -> bool:
        if not (isinstance(shown, dict) and shown.keys() == self.seen.keys()):
            return False
        before, after = self.seen.get("resources", []), shown.get("resources", [])
        is_list = isinstance(after, list) and isinstance(shown.get("other", {}), dict)
        return is_list and [mapping(each).keys() for each in before] == [mapping(each).keys() for each in after]

    def _content(self, texts: list[str], resources: list[Any] | None = None) -> list[Any]:
        """The blocks in their order, with these texts where the first text stood. Other resources are left out."""
        content, waiting, rest = [], [_text_block(text) for text in texts], iter(resources or ())
        for block in self._blocks:
            if _is_text(block):
                content += [block | each for each in waiting]
                waiting = []
            elif not _is_resource(block):
                content.append(block)
            elif resources:
                content.append(_with_readable(block, next(rest)))
        return content + waiting


def _mirrors(structured: Any) -> list[_Copy]:
    """The ways in which servers repeat a text as structured content like this."""
    key = next((key for key in _WRAPPERS if key in mapping(structured)), None)
    if key is None:
        return [_decoded]
    return [lambda text: {key: text}, _decoded, lambda text: {key: _decoded(text)}]


def _echoes(structured: Any, *, of_text: bool) -> list[_Copy]:
    """The ways in which servers repeat content blocks, or the text among them."""

    def from_text(mirror: _Copy) -> _Copy:
        return lambda blocks: mirror("\n".join(block["text"] for block in blocks if _is_text(block)))

    return [lambda blocks: {"content": blocks}, *map(from_text, _mirrors(structured) if of_text else ())]


def _is_text(block: Any) -> bool:
    return mapping(block).get("type") == "text" and isinstance(block.get("text"), str)


def _is_resource(block: Any) -> bool:
    """Blocks of unknown kinds count too, so that gates see them."""
    return not _is_text(block) and mapping(block).get("type") not in ("image", "audio")


def _is_embedded(block: Any) -> bool:
    return mapping(block).get("type") == "resource" and isinstance(block.get("resource"), dict)


def _readable(block: Any) -> Any:
    if _is_embedded(block):
        return {key: value for key, value in block["resource"].items() if key in ("uri", "text")}
    if mapping(block).get("type") == "resource_link":
        return {key: value for key, value in block.items() if key in _LINK_TEXTS}
    return block


def _with_readable(block: Any, shown: Any) -> Any:
    if _is_embedded(block):
        return block | {"resource": block["resource"] | shown}
    return block | shown if mapping(block).get("type") == "resource_link" else shown


def _is_list_of(texts: list[str], structured: Any) -> bool:
    """Whether the tool returned a list, which the Python SDK sends as one text for each item."""
    items = structured["result"] if mapping(structured).keys() == {"result"} else None
    if not (isinstance(items, list) and len(items) == len(texts)):
        return False
    return all(text == item or same_value(_decoded(text), item) for text, item in zip(texts, items, strict=True))


def _decoded(text: Any) -> Any:
    """The value that this is the JSON of, or else itself. A repeated key would hide a part of the text."""
    if isinstance(text, str):
        with suppress(Refused):
            value, doubt = parse(WireLine(text.encode(errors="surrogatepass")))
            return text if doubt else value
    return text


def _text_block(value: Any) -> Json:
    return {"type": "text", "text": decode_result(value, "text")}

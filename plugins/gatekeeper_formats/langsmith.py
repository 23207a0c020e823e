from collections.abc import Iterator
from typing import Any

from gatekeeper.plugin import NOT_RECORDED, Accounted, Reader, RecordError, Unsupported, to_seconds
from gatekeeper_formats._langchain import reply_reason, reply_usage, tool_failed
from gatekeeper_formats._mentions import mentions_in
from gatekeeper_formats._quoted import prompt_of, proposals_in, text_in, unwrapped
from gatekeeper_formats._recorded import Item, Role, as_list, decoded, first, result_of, run_arguments
from gatekeeper_formats._steps import identifier, mapping, moment, word
from gatekeeper_formats._timed import TimedStep
from gatekeeper_formats._timeline import step_events
from gatekeeper_formats._unread import holds_call

_OTHER_TYPES = ("chain", "retriever", "embedding", "prompt", "parser")
# The ingestion API takes batches of `post` and `patch`, and the query API answers with `runs`.
_LISTS = ("post", "patch", "runs", "child_runs")


class LangSmith(Reader):
    """LangSmith runs: exported whole, nested, or as the posts and patches that a tracer sends."""

    format = "langsmith"
    priority = 1

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._runs: dict[object, dict[str, Any]] = {}
        self._roots: dict[str | None, str] = {}

    @classmethod
    def recognises(cls, record: Any) -> bool:
        return any(
            "dotted_order" in run or (run.get("run_type") in ("tool", "llm", *_OTHER_TYPES) and "name" in run)
            for run in _runs(record, None)
        )

    def read(self, record: Any) -> Iterator[Item]:
        for run in _runs(record, None):
            run_id = identifier(first(run, "id", "run_id"))
            if run_id is None and "run_type" not in run:
                yield RecordError("a run has no id")
            else:
                # Its step holds whatever calls they show, and answers for them at the end.
                yield from (Accounted(run[key]) for key in ("inputs", "outputs", "events") if key in run)
                merged = self._runs.setdefault(run_id or len(self._runs), {})
                merged.update(
                    (key, value) for key, value in run.items() if value not in (None, {}) or key not in merged
                )

    def finish(self) -> Iterator[Item]:
        runs, steps = list(self._runs.values()), []
        in_order = all(word(run.get("dotted_order")) for run in runs)
        for run in sorted(runs, key=lambda run: run["dotted_order"]) if in_order else runs:
            steps.append(step := _step(run, self._trace(run)))
            if run.get("run_type") is None:
                yield RecordError("a run has an end but no start")
            elif run["run_type"] == "tool" and step.kind != "tool":
                yield RecordError("a tool run has no name")
            elif run["run_type"] not in ("tool", "llm", "chat_model", *_OTHER_TYPES):
                lost = holds_call(run.get("outputs"))
                yield (
                    RecordError("a run of an unknown type holds a call")
                    if lost
                    else Unsupported("a run of an unknown type")
                )
        yield from step_events(steps, in_order=in_order)

    def _trace(self, run: dict[str, Any]) -> str:
        root = (word(run.get("dotted_order")) or "").partition(".")[0].partition("Z")[2]
        return identifier(run.get("trace_id")) or root or self._root(run)

    def _root(self, run: dict[str, Any]) -> str:
        """A trace has the id of its root run. Lone calls are not made a session each, which would hide their sum."""
        if run.get("run_type") == "tool" and run.get("parent_run_id") is None:
            return self.name
        top, path = identifier(first(run, "id", "run_id")), set()
        while top not in path and top not in self._roots:
            path.add(top)
            top = identifier(self._runs.get(top, {}).get("parent_run_id")) or top
        root = self._roots.get(top) or top or self.name
        self._roots.update(dict.fromkeys(path, root))
        return root


def _runs(value: Any, parent: dict[str, Any] | None) -> Iterator[dict[str, Any]]:
    run = mapping(value)
    lists = [run[key] for key in _LISTS if isinstance(run.get(key), list)]
    if "run_type" in run or not lists:
        inherited = {} if parent is None else {"parent_run_id": parent.get("id"), "trace_id": parent.get("trace_id")}
        parent = inherited | {key: item for key, item in run.items() if key not in _LISTS and item is not None}
        yield parent
    for inner in lists:
        for item in inner:
            yield from _runs(item, parent)


def _step(run: dict[str, Any], trace: str) -> TimedStep:
    extra = mapping(run.get("extra"))
    metadata = mapping(extra.get("metadata") or run.get("metadata"))
    step = TimedStep("other", trace, identifier(first(run, "id", "run_id")), identifier(run.get("parent_run_id")))
    step.start, step.end = (to_seconds(moment(run.get(key))) for key in ("start_time", "end_time"))
    # A run's own `session_id` is its project's. Threads are named in the metadata.
    step.session = identifier(first(metadata, "thread_id", "session_id", "conversation_id"))
    step.agent = word(metadata.get("lc_agent_name"))
    inputs, outputs = decoded(run.get("inputs")), decoded(run.get("outputs"))
    if run.get("run_type") == "tool" and (name := word(run.get("name"))):
        step.kind, step.tool, step.call_id = "tool", name, identifier(extra.get("tool_call_id"))
        step.arguments = _arguments(inputs)
        _read_result(step, outputs, run.get("error"))
    elif run.get("run_type") in ("llm", "chat_model"):
        step.kind, step.prompt = "model", _prompt(mapping(inputs))
        step.streamed = any(mapping(event).get("name") == "new_token" for event in as_list(run.get("events")))
        _read_reply(step, mapping(outputs), run)
    elif step.parent is None:
        step.prompt = _prompt(mapping(inputs)) or prompt_of([["user", mapping(inputs).get("input")]])
        scores = {key: mapping(stats).get("avg") for key, stats in mapping(run.get("feedback_stats")).items()}
        step.labels = {key: score for key, score in scores.items() if score is not None}
    step.mentions = mentions_in(run.get("events"), None if step.kind == "tool" else outputs)
    step.history = () if step.kind == "tool" else mentions_in(inputs)
    return step


def _arguments(inputs: Any) -> dict[str, Any] | None:
    if isinstance(inputs, dict) and list(inputs) == ["input"]:
        inner = run_arguments(inputs["input"]) if isinstance(inputs["input"], str) else inputs
        # LangChain.js passes on the whole call.
        return run_arguments(inner.get("args")) if inner and inner.get("type") == "tool_call" else inner
    # LangSmith also writes {} when it is told to hide inputs.
    return run_arguments(inputs) or None


def _read_result(step: TimedStep, outputs: Any, error: Any) -> None:
    result = outputs["output"] if isinstance(outputs, dict) and list(outputs) == ["output"] else outputs or NOT_RECORDED
    message = unwrapped(result)
    if message.get("type") == "tool" or "tool_call_id" in message:
        step.call_id = step.call_id or identifier(message.get("tool_call_id"))
        result, step.error = result_of(message.get("content", NOT_RECORDED)), tool_failed(message)
    if error:
        step.result, step.error = error if result is NOT_RECORDED or result is None else result, True
    else:
        step.result = result
        step.error = step.error or (False if step.ended else None)


def _prompt(inputs: dict[str, Any]) -> list[tuple[Role, str]]:
    messages = as_list(inputs.get("messages"))
    # A chat model takes a batch of conversations.
    batched = len(messages) == 1 and isinstance(messages[0], list) and all(isinstance(m, dict) for m in messages[0])
    return prompt_of(messages[0] if batched else messages)


def _read_reply(step: TimedStep, outputs: dict[str, Any], run: dict[str, Any]) -> None:
    choice = first(outputs, "generations", "choices") or outputs
    while isinstance(choice, list):
        choice = choice[0] if choice else {}
    choice = mapping(choice)
    message = unwrapped(choice.get("message", choice))
    step.reply, step.proposals = text_in(message) or word(choice.get("text")), proposals_in(message)
    step.finish_reason = reply_reason(message) or reply_reason(mapping(choice.get("generation_info")) or choice)
    holders = (message, outputs, {"response_metadata": outputs.get("llm_output")}, {"usage": run})
    counts = (usage for usage in map(reply_usage, holders) if usage != (None, None))
    step.input_tokens, step.output_tokens = next(counts, (None, None))

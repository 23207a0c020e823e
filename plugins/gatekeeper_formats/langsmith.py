from collections.abc import Iterator
from typing import Any

from gatekeeper.plugin import NOT_RECORDED, Accounted, Lineage, Reader, RecordError, Unsupported, to_seconds
from gatekeeper_formats._callers import caller_in_metadata
from gatekeeper_formats._mentions import mentions_in
from gatekeeper_formats._quoted import answers_in, prompt_of
from gatekeeper_formats._recorded import Item, as_list, decoded, first, fragment_of
from gatekeeper_formats._run_values import messages_of, read_model_run, read_tool_run
from gatekeeper_formats._steps import identifier, mapping, moment, word
from gatekeeper_formats._timed import TimedStep
from gatekeeper_formats._timeline import step_events
from gatekeeper_formats._tool_values import is_pause
from gatekeeper_formats._unread import holds_call

_OTHER_TYPES = ("chain", "retriever", "embedding", "prompt", "parser")
# The ingestion API takes batches of `post` and `patch`, and the query API answers with `runs`.
_LISTS = ("post", "patch", "runs", "child_runs")
_TIES = ("trace_id", "id", "parent_run_id")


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
            "dotted_order" in run
            or (run.get("run_type") in ("tool", "llm", *_OTHER_TYPES) and "name" in run)
            or run.keys() >= {"run_type", "name", "inputs"}
            for run, _ in _runs(record, None)
        )

    @classmethod
    def lineage(cls, name: str, records: Iterator[Any]) -> Lineage | None:
        runs = (run for record in records for run, _ in _runs(record, None))
        return fragment_of(tie for run in runs for tie in (_thread(run), *(identifier(run.get(key)) for key in _TIES)))

    def read(self, record: Any) -> Iterator[Item]:
        for run, given in _runs(record, None):
            run_id = identifier(first(run, "id", "run_id"))
            if run_id is None and "run_type" not in run:
                yield RecordError("a run has no id")
            else:
                # Its step holds whatever calls it shows, and answers for them at the end.
                yield Accounted(given)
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
                lost = "inputs" in run or holds_call(run.get("outputs"))
                yield (
                    RecordError("a run of an unknown type may be a call")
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


def _runs(value: Any, parent: dict[str, Any] | None) -> Iterator[tuple[dict[str, Any], dict[str, Any]]]:
    """Each run with what it inherits, and as it was given."""
    run = mapping(value)
    lists = [run[key] for key in _LISTS if isinstance(run.get(key), list)]
    if "run_type" in run or not lists:
        inherited = {} if parent is None else {"parent_run_id": parent.get("id"), "trace_id": parent.get("trace_id")}
        parent = inherited | {key: item for key, item in run.items() if key not in _LISTS and item is not None}
        yield parent, run
    for inner in lists:
        for item in inner:
            yield from _runs(item, parent)


def _metadata(run: dict[str, Any]) -> dict[str, Any]:
    return mapping(mapping(run.get("extra")).get("metadata") or run.get("metadata"))


def _thread(run: dict[str, Any]) -> str | None:
    """A run's own `session_id` is its project's."""
    return identifier(first(_metadata(run), "thread_id", "session_id", "conversation_id"))


def _step(run: dict[str, Any], trace: str) -> TimedStep:
    extra, metadata = mapping(run.get("extra")), _metadata(run)
    step = TimedStep("other", trace, identifier(first(run, "id", "run_id")), identifier(run.get("parent_run_id")))
    step.start, step.end = (to_seconds(moment(run.get(key))) for key in ("start_time", "end_time"))
    step.session, step.caller = _thread(run), caller_in_metadata(metadata) or None
    step.agent = word(metadata.get("lc_agent_name"))
    inputs, outputs = decoded(run.get("inputs")), decoded(run.get("outputs"))
    if run.get("run_type") == "tool" and (name := word(run.get("name"))):
        step.kind, step.tool, step.call_id = "tool", name, identifier(extra.get("tool_call_id"))
        read_tool_run(step, inputs, outputs)
        _read_error(step, run.get("error"))
    elif run.get("run_type") in ("llm", "chat_model"):
        messages = messages_of(mapping(inputs))
        step.kind, step.prompt, step.answers = "model", prompt_of(messages), answers_in(messages)
        step.streamed = any(mapping(event).get("name") == "new_token" for event in as_list(run.get("events")))
        read_model_run(step, mapping(outputs), {"usage": run})
    elif step.parent is None:
        step.prompt = prompt_of(messages_of(mapping(inputs))) or prompt_of([["user", mapping(inputs).get("input")]])
        scores = {key: mapping(stats).get("avg") for key, stats in mapping(run.get("feedback_stats")).items()}
        step.labels = {key: score for key, score in scores.items() if score is not None}
    # `serialized` describes the model or the tool, as a name and the arguments of its constructor.
    rest = {key: value for key, value in run.items() if key not in ("inputs", "outputs", "serialized", "name")}
    step.mentions = mentions_in(rest, None if step.kind == "tool" else outputs)
    step.history = () if step.kind == "tool" else mentions_in(inputs)
    return step


def _read_error(step: TimedStep, error: Any) -> None:
    if error:
        step.error, step.paused = True, is_pause(error)
        step.result = error if step.result is NOT_RECORDED or step.result is None else step.result
    else:
        step.error = step.error or (False if step.ended else None)

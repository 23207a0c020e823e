"""The benchmark has no flag for failure: a result that starts with `Error` is one."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from gatekeeper.plugin import Accounted, RecordError, SessionInfo, ToolResult
from gatekeeper_formats._chat import message_steps
from gatekeeper_formats._steps import Step, each, mapping
from gatekeeper_formats._transcript import Transcript, TranscriptReader
from gatekeeper_formats._written_calls import WrittenCalls


class TauBench(TranscriptReader):
    """Trajectories of tau-bench, labelled with their task, trial and reward."""

    format = "tau-bench"

    @classmethod
    def recognises(cls, record: Any) -> bool:
        return isinstance(record.get("traj"), list)

    def take(self, record: Any) -> None:
        if not isinstance(record["traj"], list):
            raise RecordError("'traj' must be a list")
        episode = Transcript(self.output, self.new_session())
        episode.add(SessionInfo(labels={key: record[key] for key in ("task_id", "trial", "reward") if key in record}))
        episode.extend(WrittenCalls().among(list(each(record["traj"], _steps, "a message"))))
        info = mapping(record.get("info"))
        for holder in ("task", "reward_info"):
            episode.add(Accounted(mapping(info.get(holder)).get("actions")))  # The answer key.
        episode.end()

    def owner_of(self, damaged: str) -> str:
        # It was an episode of its own, and the later ones keep their numbers.
        return self.new_session()


def _steps(message: Any) -> Iterator[Step]:
    for step in message_steps(message):
        if isinstance(step, ToolResult) and isinstance(step.result, str):
            yield replace(step, error=step.result.startswith("Error"), status=None)
        else:
            yield step

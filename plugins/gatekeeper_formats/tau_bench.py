from collections.abc import Iterator
from typing import Any

from gatekeeper.plugin import Event, Reader, SessionEnd, SessionInfo
from gatekeeper_formats._chat import Conversation


class TauBench(Reader):
    """Trajectories of tau-bench, labelled with their task, trial and reward."""

    format = "tau-bench"

    @classmethod
    def recognises(cls, record: Any) -> bool:
        return isinstance(record.get("traj"), list)

    def read(self, record: Any) -> Iterator[Event]:
        messages = record["traj"]
        session = self.new_session()
        labels = {key: record[key] for key in ("task_id", "trial", "reward") if key in record}
        yield SessionInfo(session=session, labels=labels)
        yield from _Episode(session).read_all(messages)
        yield SessionEnd(session=session)


class _Episode(Conversation):
    def failed(self, message: dict[str, Any]) -> bool | None:
        content = message.get("content")
        return content.startswith("Error") if isinstance(content, str) else None

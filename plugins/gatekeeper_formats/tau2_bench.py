from collections.abc import Iterator
from typing import Any

from gatekeeper.plugin import Event, Reader, SessionEnd, SessionInfo
from gatekeeper_formats._chat import Conversation


class Tau2Bench(Reader):
    """Simulations of tau2-bench, labelled with their task, trial and reward."""

    format = "tau2-bench"

    @classmethod
    def recognises(cls, record: Any) -> bool:
        return isinstance(record.get("simulations"), list)

    def read(self, record: Any) -> Iterator[Event]:
        for simulation in record["simulations"]:
            session = str(simulation.get("id") or self.new_session())
            labels = {key: simulation[key] for key in ("task_id", "trial") if key in simulation}
            if (reward := (simulation.get("reward_info") or {}).get("reward")) is not None:
                labels["reward"] = reward
            yield SessionInfo(session=session, labels=labels)
            yield from Conversation(session).read_all(filter(_is_seen_by_agent, simulation["messages"]))
            yield SessionEnd(session=session)


def _is_seen_by_agent(message: dict[str, Any]) -> bool:
    """The simulated user calls tools of its own."""
    return message.get("requestor") != "user" and not (message.get("role") == "user" and message.get("tool_calls"))

from collections.abc import Iterator
from typing import Any

from gatekeeper.plugin import Accounted, RecordError, SessionInfo
from gatekeeper_formats._chat import message_steps
from gatekeeper_formats._steps import Step, each, identifier, listed, mapping
from gatekeeper_formats._transcript import Transcript, TranscriptReader

_ANSWER_KEYS = ("action_checks", "env_assertions")


class Tau2Bench(TranscriptReader):
    """Simulations of tau2-bench, labelled with their task, trial and reward."""

    format = "tau2-bench"

    @classmethod
    def recognises(cls, record: Any) -> bool:
        if "simulations" not in record:
            return {"task_id", "messages", "termination_reason", "reward_info"} <= set(record)
        simulations = record["simulations"]
        return isinstance(simulations, list) and (
            "tasks" in record or any("messages" in mapping(one) for one in simulations)
        )

    def take(self, record: Any) -> None:
        for simulation in listed(record.get("simulations", [record]), "simulations"):
            numbered = self.new_session()
            episode = Transcript(self.output, identifier(mapping(simulation).get("id")) or numbered)
            episode.extend(each([simulation], _simulation_steps, "a simulation"))
            episode.end()
        tasks = record.get("tasks")
        for task in map(mapping, tasks if isinstance(tasks, list) else ()):
            self.output += [Accounted(task.get(key)) for key in ("evaluation_criteria", "initial_state")]

    def owner_of(self, damaged: str) -> str:
        # No simulation goes on in another record.
        return self.new_session()


def _simulation_steps(simulation: dict[str, Any]) -> Iterator[Step]:
    labels: dict[str, Any] = {
        key: simulation[key] for key in ("task_id", "trial", "termination_reason") if key in simulation
    }
    if (reward := mapping(simulation.get("reward_info")).get("reward")) is not None:
        labels["reward"] = reward
    yield SessionInfo(labels=labels)
    yield from (Accounted(mapping(simulation.get("reward_info")).get(key)) for key in _ANSWER_KEYS)
    if not isinstance(simulation.get("messages"), list):
        raise RecordError("a simulation has no list of messages")
    yield from each(simulation["messages"], _message_steps, "a message")


def _message_steps(message: dict[str, Any]) -> Iterator[Step]:
    """The simulated user calls tools of its own, which the agent never sees."""
    if "tool_messages" in message:
        yield from each(message["tool_messages"], _message_steps, "a message")
    elif message.get("role") == "user" and message.get("tool_calls"):
        yield from (Accounted(message["tool_calls"]), Accounted(message.get("raw_data")))
    elif message.get("requestor") != "user":
        raw = mapping(message.get("raw_data"))
        choice = mapping(next(iter(raw.get("choices") or ()), raw))
        yield from message_steps({"finish_reason": choice.get("finish_reason")} | message)

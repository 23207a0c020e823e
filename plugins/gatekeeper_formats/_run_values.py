"""The inputs and outputs of LangSmith's runs, which its OpenTelemetry spans hold too."""

from typing import Any

from gatekeeper_formats._langchain import reply_reason, reply_usage
from gatekeeper_formats._quoted import proposals_in, text_in, unwrapped
from gatekeeper_formats._recorded import as_list, decoded, first
from gatekeeper_formats._steps import mapping, word
from gatekeeper_formats._timed import TimedStep
from gatekeeper_formats._tool_values import read_arguments, read_outcome


def read_tool_run(step: TimedStep, inputs: Any, outputs: Any) -> None:
    inputs, outputs = decoded(inputs), decoded(outputs)
    # The tracer files whatever is no object under `input`, and writes {} when it is told to hide inputs.
    wrapped = isinstance(inputs, dict) and list(inputs) == ["input"]
    if wrapped and (not isinstance(inputs["input"], dict) or inputs["input"].get("type") == "tool_call"):
        read_arguments(step, inputs["input"])
    elif inputs:
        read_arguments(step, inputs)
    if outputs:
        read_outcome(step, outputs["output"] if list(mapping(outputs)) == ["output"] else outputs)


def messages_of(inputs: dict[str, Any]) -> list[Any]:
    if "messages" not in inputs and isinstance(inputs.get("input"), list):  # The Responses API
        return [{"role": "system", "content": inputs.get("instructions")}, *inputs["input"]]
    messages = as_list(inputs.get("messages"))
    # A chat model takes a batch of conversations.
    batched = len(messages) == 1 and isinstance(messages[0], list) and all(isinstance(m, dict) for m in messages[0])
    return list(messages[0] if batched else messages)


def read_model_run(step: TimedStep, outputs: dict[str, Any], *usages: dict[str, Any]) -> None:
    choice = first(outputs, "generations", "choices") or outputs
    while isinstance(choice, list):
        choice = choice[0] if choice else {}
    choice = mapping(choice)
    message = unwrapped(choice.get("message", choice))
    if isinstance(items := message.get("output"), list):  # The Responses API, or a list of chat messages
        parts = [part for item in map(mapping, items) for part in as_list(item.get("content", item))]
        calls = [call for item in map(mapping, items) for call in as_list(item.get("tool_calls"))]
        message = {**message, "content": parts, "tool_calls": calls}
    step.reply, step.proposals = text_in(message) or word(choice.get("text")), proposals_in(message)
    step.finish_reason = reply_reason(message) or reply_reason(mapping(choice.get("generation_info")) or choice)
    holders = (message, outputs, {"response_metadata": outputs.get("llm_output")}, *usages)
    counts = (usage for usage in map(reply_usage, holders) if usage != (None, None))
    step.input_tokens, step.output_tokens = next(counts, (step.input_tokens, step.output_tokens))

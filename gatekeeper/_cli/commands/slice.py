import sys
from io import BytesIO, TextIOWrapper
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Exit, Option

from gatekeeper._cli import exits, options
from gatekeeper._model.errors import CaptureError, GatekeeperError

if TYPE_CHECKING:
    from gatekeeper._capture.inputs import Input


def command(
    traces: Annotated[
        list[str], Argument(metavar="TRACE...", help="A declared trace, or captures; - is standard input.")
    ],
    call: Annotated[str | None, Option("--call", metavar="REF", help="Slice a capture at this call.")] = None,
    policy: Annotated[
        str | None, Option("--policy", metavar="FILE", help="Slice a capture at the first call that this stops.")
    ] = None,
    output: Annotated[
        str | None, Option("--output", metavar="FILE", help="Write the slice as a small capture, values included.")
    ] = None,
    force: Annotated[bool, Option("--force", help="Let --output replace a file that exists.")] = False,
    assume_ask: options.AssumeAsk = "approved",
    show_values: options.ShowValues = False,
    input_format: options.InputFormat = None,
    map_file: options.MapFile = None,
    output_format: Annotated[
        Literal["text", "json", "html"], Option("--format", help="How to print the report.")
    ] = "text",
) -> None:
    """Find the steps of a run that lead to its failure.

    Exits with 1 if --output was given and no slice could be written that fails the same way.
    """
    from gatekeeper._capture.capture import read_capture
    from gatekeeper._cli.output import complain, show, show_json
    from gatekeeper._cli.policies import load_named
    from gatekeeper._cli.reading import exit_for_no_calls, progress, warn_of_losses
    from gatekeeper._evidence.slice.slicing import failure_slice
    from gatekeeper._report.evidence.slice_text import slice_text, written_notes
    from gatekeeper._report.text import line

    loaded = None if policy is None else load_named(policy)
    capture = read_capture(*traces, format=input_format, map=map_file)
    if output is not None:
        _check_destination(output, [policy, map_file, *(each.location for each in capture.inputs)])
    first = capture.inputs[0] if len(capture.inputs) == 1 and not (input_format or map_file) else None
    document, hint = _declared(first) if first else (None, None)
    if first and document is not None:
        try:
            found = failure_slice(document, call=call, policy=loaded)
        except GatekeeperError as failure:
            raise GatekeeperError(failure.problem, first.name, hint=failure.hint) from None
        found.envelope["inputs"] = [{"name": first.name, "size": first.size, "format": "declared_trace"}]
        if not found.steps:
            complain(GatekeeperError("nothing to evaluate: the trace has no steps", first.name))
            raise Exit(exits.NOTHING_TO_EVALUATE)
    else:
        capture = read_capture("-") if first and first.is_pipe else capture
        try:
            with progress(capture):
                found = failure_slice(capture, call=call, policy=loaded, assume_ask=assume_ask)
        except CaptureError as failure:
            if hint is None or capture.inputs[0].format:
                raise
            raise CaptureError(failure.problem, failure.file, failure.line, hint) from None
        warn_of_losses(capture, found.reading.first_unreadable, found.reading.unreadable)
        if not found.reading.calls:
            exit_for_no_calls(traces)

    written, refusal, notes = None, None, []
    if output is not None:
        try:
            reproduction = found.reproduce()
            if not force and _holds_something_else(Path(output), reproduction.text):
                raise GatekeeperError("the file exists", hint="name another file, or replace it with --force")
        except GatekeeperError as failure:
            refusal = GatekeeperError(f"{output} was not written: {failure.problem}", hint=failure.hint)
        else:
            Path(output).write_text(reproduction.text, encoding="utf-8")
            written = {"file": output} | {key: item for key, item in reproduction._asdict().items() if key != "text"}
            notes = written_notes(found, reproduction, output)

    if output_format == "json":
        show_json(found.to_dict(show_values=show_values) | {"output": written})
    elif output_format == "html":
        from gatekeeper._report.evidence.slice_html import slice_html

        sys.stdout.writelines(slice_html(found, show_values=show_values, notes=notes))
    else:
        show([*slice_text(found, show_values=show_values), *map(line, ["", *notes] if notes else [])])
    if refusal:
        complain(refusal)
        raise Exit(exits.FAILED)


def _declared(source: "Input") -> tuple[dict[str, Any] | None, str | None]:
    """The declared trace in a file, and a hint if it is nearly one.

    A pipe can be read only once, so what it held becomes standard input.
    """
    from gatekeeper._capture.inputs import open_input
    from gatekeeper._evidence.slice.declared_trace import MAX_TRACE_BYTES, decode_trace, shape_hint

    with open_input(source) as (_, file):
        content = file.read(-1 if source.is_pipe else MAX_TRACE_BYTES + 1)
    if source.is_pipe:
        sys.stdin = TextIOWrapper(BytesIO(content))
    return decode_trace(content, source.name), shape_hint(content)


def _holds_something_else(path: Path, text: str) -> bool:
    from gatekeeper._evidence.slice.reproduction import SLICE_HEADER

    if not path.is_file() or not (size := path.stat().st_size):
        return False
    with path.open("rb") as file:
        if file.read(len(SLICE_HEADER)) == SLICE_HEADER.encode():
            return False
    return size != len(text.encode()) or path.read_bytes() != text.encode()


def _check_destination(output: str, inputs: list[str | None]) -> None:
    path = Path(output)
    if output == "-" or path.suffix.lower() in (".html", ".htm"):
        hint = "the report goes to standard output; for a page, use --format html > slice.html"
        raise GatekeeperError("--output names a file for the slice as a capture", hint=hint)
    if path.exists() and any(name and Path(name).exists() and path.samefile(name) for name in inputs):
        raise GatekeeperError("--output would overwrite an input", output, hint="name another file")

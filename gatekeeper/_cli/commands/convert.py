import sys
from typing import Annotated

import typer

from gatekeeper._cli import options

Redact = Annotated[bool, typer.Option("--redact", help="Mask credentials and personal data, for sharing.")]


def command(
    captures: options.Captures,
    input_format: options.InputFormat = None,
    map_file: options.MapFile = None,
    redact: Redact = False,
) -> None:
    """Print captures as native JSON Lines."""
    from collections.abc import Iterator

    from gatekeeper._capture import redaction
    from gatekeeper._capture.capture import read_capture
    from gatekeeper._capture.ordering import as_one_recording
    from gatekeeper._capture.reading import Reading
    from gatekeeper._capture.writing import convert
    from gatekeeper._cli.reading import exit_for_no_calls, warn_of_losses
    from gatekeeper._model.events import Event, ToolCall, Unreadable

    capture, reading = read_capture(*captures, format=input_format, map=map_file), Reading()

    def counted() -> Iterator[Event]:
        for event in as_one_recording(capture):
            reading.calls += isinstance(event, ToolCall)
            if isinstance(event, Unreadable):
                reading.note(event)
            yield event

    sys.stdout.writelines(convert(redaction.redact(counted()) if redact else counted()))
    sys.stdout.flush()
    warn_of_losses(capture, reading.first_unreadable, reading.unreadable)
    if not reading.calls:
        exit_for_no_calls(captures)

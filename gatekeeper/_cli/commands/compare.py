from typing import Annotated, Literal

from typer import Argument, Exit, Option

from gatekeeper._cli import options
from gatekeeper._cli.replaying import flags


def command(
    candidate: flags.Candidate,
    captures: Annotated[
        list[str] | None, Argument(metavar="[CAPTURE]...", help="Real sessions for the search to start from.")
    ] = None,
    baseline: Annotated[
        str | None,
        Option(
            "--baseline", metavar="FILE", help="Today's policy: a file, or REVISION:PATH in git. Default: no gates."
        ),
    ] = None,
    fail_on: Annotated[
        list[str] | None,
        Option(
            "--fail-on",
            metavar="KIND",
            help="Exit with 1 unless it is proved that no call is loosened, tightened, or any.",
        ),
    ] = None,
    accept: Annotated[
        str | None, Option("--accept", metavar="FILE", help="Edits whose loosening does not count.")
    ] = None,
    write_accepted: flags.WriteAccepted = None,
    write_witnesses: Annotated[
        str | None, Option("--write-witnesses", metavar="FILE", help="Save the witnesses as a native capture.")
    ] = None,
    show_values: Annotated[bool, Option("--show-values", help="Let witnesses hold captured values.")] = False,
    input_format: options.InputFormat = None,
    map_file: options.MapFile = None,
    output_format: Annotated[
        Literal["text", "json", "markdown"] | None,
        Option("--format", help="How to write the report. Default: by the suffix of --output, or text."),
    ] = None,
    output: flags.Output = None,
) -> None:
    """Find out whether a policy change can loosen or tighten any call at all.

    Exits with 1 only if a rule of --fail-on fails, which it does on both yes and unknown.
    """
    from gatekeeper._cli.comparing import CompareRequest, run

    request = CompareRequest(
        captures=captures or [],
        input_format=input_format,
        map_file=map_file,
        baseline=baseline,
        candidate=candidate,
        fail_on=fail_on or [],
        accept=accept,
        write_accepted=write_accepted,
        write_witnesses=write_witnesses,
        show_values=show_values,
        format=output_format,
        output=None if output == "-" else output,
    )
    raise Exit(run(request))

from typing import Annotated, Literal

from typer import Argument, Option

from gatekeeper._cli import options


def command(
    store: Annotated[str, Option("--store", metavar="URL", help="The store that the guards use.")],
    action: Annotated[Literal["list", "approve", "deny"], Argument(metavar="[list|approve|deny]")] = "list",
    id: Annotated[str | None, Argument(metavar="[ID]", help="The request to answer, as listed.")] = None,
    by: Annotated[
        str | None, Option("--by", metavar="NAME", help="Who answers, for the recording. Default: your login name.")
    ] = None,
    output_format: options.OutputFormat = "text",
) -> None:
    """List the calls that wait for approval in a store, or answer one."""
    from getpass import getuser

    from gatekeeper._cli.output import show, show_json
    from gatekeeper._live.approving import Approvals
    from gatekeeper._model.errors import GatekeeperError
    from gatekeeper._report.live.approvals_text import answer_text, approvals_text

    if (id is None) != (action == "list"):
        raise GatekeeperError("approve and deny take one id, and list takes none", hint="list shows each call's id")
    approvals = Approvals(store)
    if id is None:
        waiting = approvals.waiting()
        report, text = {"waiting": waiting}, approvals_text(waiting)
    else:
        answer = {"id": id, "approved": action == "approve", "by": getuser() if by is None else by}
        approvals.answer(id, action == "approve", by=str(answer["by"]))
        report, text = {"answered": [answer]}, answer_text(answer)
    if output_format == "json":
        show_json({"schema": "gatekeeper.approvals/1"} | report)
    else:
        show(text)

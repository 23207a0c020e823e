from typing import Annotated, Any, Literal

from typer import Option
from typer.core import TyperCommand

from gatekeeper._cli import options


class ServeParser(TyperCommand):
    """Takes `--record` with no file for `--record-in-store`."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        followed = zip(args, [*args[1:], "--"], strict=False)
        own = [
            "--record-in-store" if word == "--record" and after.startswith("--") else word for word, after in followed
        ]
        return super().parse_args(ctx, own)


Command = ServeParser


def command(
    policy: options.PolicyFile,
    store: options.Store = None,
    record: Annotated[
        str | None, Option("--record", metavar="[FILE]", help="Keep a recording: in the store, or else in this file.")
    ] = None,
    record_in_store: Annotated[bool, Option("--record-in-store", hidden=True)] = False,
    redact: Annotated[bool, Option("--redact", help="Mask credentials and personal data in the recording.")] = False,
    shadow: Annotated[
        str | None, Option("--shadow", metavar="FILE", help="Also record this policy's verdicts.")
    ] = None,
    host: Annotated[
        str, Option("--host", metavar="ADDRESS", help="Where to listen. Any but loopback needs GATEKEEPER_TOKEN.")
    ] = "127.0.0.1",
    port: Annotated[int, Option("--port", min=0, max=65535, metavar="N", help="0 takes any free one.")] = 8750,
    workers: Annotated[int, Option("--workers", min=1, max=256, metavar="N", help="Several need --store.")] = 1,
    ask_timeout: Annotated[
        float, Option("--ask-timeout", metavar="SECONDS", help="How long an ask waits for its answer.")
    ] = 300,
    max_sessions: Annotated[
        int, Option("--max-sessions", min=1, metavar="N", help="The most open sessions, without a store.")
    ] = 50_000,
    log_level: Annotated[
        Literal["warning", "info", "debug"], Option("--log-level", help="info logs objections, and debug all verdicts.")
    ] = "warning",
) -> None:
    """Give verdicts over HTTP, to agents in any language.

    Agents send GATEKEEPER_TOKEN as their bearer token, and approvers GATEKEEPER_APPROVER_TOKEN.
    """
    import os
    import sys

    from gatekeeper._model.errors import GatekeeperError
    from gatekeeper._report.escaping import escape

    try:
        from gatekeeper._hosts.service.running import run_service
    except ImportError as failure:
        hint = "install the extra from the project's folder: pip install '.[serve]'"
        raise GatekeeperError(f"the service needs {failure.name}", hint=hint) from None
    from gatekeeper._hosts.service.access import Access
    from gatekeeper._hosts.service.reloading import PolicyFiles
    from gatekeeper._hosts.service.settings import ServiceSettings

    if not 0 < ask_timeout < 1e9:
        raise GatekeeperError("--ask-timeout must be a positive number of seconds")
    if record_in_store and (store is None or record is not None):
        raise GatekeeperError("--record has no one place to record to", hint="add --store URL, or write --record FILE")
    if not (record_in_store or record) and (redact or shadow is not None):
        raise GatekeeperError("--redact and --shadow have no effect without a recording", hint="add --record")
    files, access = PolicyFiles(policy, shadow), Access(os.environ)
    recording = record_in_store or record
    settings = ServiceSettings(files, access, store, recording, redact, ask_timeout, max_sessions, log_level)
    run_service(settings, host, port, workers, lambda line: print(escape(line), file=sys.stderr, flush=True))  # noqa: T201

from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from gatekeeper._cli import options
from gatekeeper._model.errors import GatekeeperError

if TYPE_CHECKING:
    from gatekeeper._hosts.mcp.remote.endpoint import RemoteEndpoint


def command(
    policy: options.PolicyFile,
    server: Annotated[
        list[str] | None, Argument(metavar="SERVER", help="After --, the server's program and arguments.")
    ] = None,
    url: Annotated[
        str | None, Option("--url", metavar="URL", help="A Streamable HTTP server, in place of SERVER.")
    ] = None,
    header: Annotated[
        list[str] | None,
        Option("--header", metavar="NAME=VARIABLE", help="With --url, send a header from an environment variable."),
    ] = None,
    record: Annotated[str | None, Option("--record", metavar="FILE", help="A capture to append to.")] = None,
    redact: Annotated[bool, Option("--redact", help="Mask credentials and personal data in the recording.")] = False,
    shadow: Annotated[
        str | None, Option("--shadow", metavar="FILE", help="Also record this policy's verdicts.")
    ] = None,
    ask_timeout: Annotated[
        float, Option("--ask-timeout", metavar="SECONDS", help="How long to wait for an approval.")
    ] = 300,
    hide_blocked: Annotated[
        bool, Option("--hide-blocked", help="Leave tools that are always blocked out of the tool list.")
    ] = False,
    cwd: Annotated[
        str | None, Option("--cwd", metavar="DIR", help="The folder from which the server resolves relative paths.")
    ] = None,
    store: options.Store = None,
    caller: options.LiveCaller = None,
    record_in_store: options.RecordInStore = False,
) -> None:
    """Enforce a policy on an MCP server, local or remote, as a stdio proxy.

    Exits with the server's exit code, or with 0 for --url.
    """
    import sys
    from contextlib import redirect_stdout, suppress

    from gatekeeper._engine.policy import compiled_of
    from gatekeeper._hosts.hook.options import refuse_unfit_recording
    from gatekeeper._hosts.mcp.proxy import run_proxy
    from gatekeeper._live.enforcer import Enforcer
    from gatekeeper._model.caller import parse_caller

    def warn(text: str) -> None:
        with suppress(OSError):
            sys.stderr.write(f"gatekeeper: {text}\n")

    target = _target(server or [], url, header or [])
    if not 0 < ask_timeout < 1e9:
        raise GatekeeperError("--ask-timeout must be a positive number of seconds")
    refuse_unfit_recording(record, store, in_store=record_in_store)
    # Standard output belongs to the protocol, whatever a plugin prints.
    with redirect_stdout(sys.stderr):
        recording = record_in_store or record
        enforcer = Enforcer(
            policy, shadow=shadow, record=recording, redact=redact, store=store, ask_seconds=ask_timeout
        )
        enforcer.session().caller = parse_caller(caller or ())
        if store is None and compiled_of(enforcer.policy).shares:
            warn("warning: without --store, a shared budget starts afresh with each run of the proxy")
        raise Exit(run_proxy(enforcer, target, ask_seconds=ask_timeout, hide_blocked=hide_blocked, cwd=cwd, warn=warn))


def _target(server: list[str], url: str | None, headers: list[str]) -> "list[str] | RemoteEndpoint":
    if url is None:
        if headers:
            raise GatekeeperError("--header needs --url")
        if server and server[0].startswith(("http://", "https://")):
            raise GatekeeperError("the server is an address, and not a program", hint="give it with --url")
        if not server:
            raise GatekeeperError("no server is given", hint="give its program after --, or its address with --url")
        return server
    from gatekeeper._hosts.mcp.remote.endpoint import parse_endpoint

    # First, since the words of a header that was written out with no quotes look like a server.
    endpoint = parse_endpoint(url, headers)
    if server:
        raise GatekeeperError("give either --url or a server's program, not both")
    return endpoint

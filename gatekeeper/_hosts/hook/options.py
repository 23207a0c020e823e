"""The hook's command line. It is parsed here because argparse alone takes a tenth of the hook's time."""

from gatekeeper._model.caller import parse_caller
from gatekeeper._model.errors import GatekeeperError, suggest
from gatekeeper._model.hosts import HOSTS

DEFAULT_DEADLINE = 20.0
USAGE = f"""\
Usage: gatekeeper-hook --host {"|".join(HOSTS)} --policy FILE [OPTIONS]

Judge one event of a coding agent, read as JSON from standard input.
Any failure blocks, with exit code 2. `gatekeeper install` sets this up.

Options:
  --state DIR         Where sessions are kept (default: ~/.local/state/gatekeeper).
  --store URL         Keep state in sqlite:///FILE or postgresql://... instead.
  --caller NAME=VALUE What conditions read as caller.NAME. Repeatable.
  --record-in-store   Keep a recording in the store.
  --record FILE       Append every event to this native capture.
  --redact            Hide secrets and personal data in the recording.
  --shadow FILE       Record a second policy's verdicts, without enforcing them.
  --deadline SECONDS  Block if there is no answer by then (default: {DEFAULT_DEADLINE:g}).
"""
_WITH_VALUE = ("--host", "--policy", "--state", "--record", "--shadow", "--deadline", "--store", "--caller")
_SWITCHES = ("--redact", "--record-in-store")


class Options:
    """Raises `GatekeeperError` for wrong usage."""

    def __init__(self, arguments: list[str]) -> None:
        given, callers = _parse(arguments)
        self.caller, self.store = parse_caller(callers), given.get("--store")
        self.records_in_store = "--record-in-store" in given
        for flag in ("--host", "--policy"):
            if flag not in given:
                raise GatekeeperError(f"{flag} is missing", hint="see gatekeeper-hook --help")
        self.host, self.policy = given["--host"], given["--policy"]
        self.state, self.record, self.shadow = given.get("--state"), given.get("--record"), given.get("--shadow")
        self.redact = "--redact" in given
        self.deadline = _seconds(given["--deadline"]) if "--deadline" in given else DEFAULT_DEADLINE
        if self.host not in HOSTS:
            raise GatekeeperError(f"unknown host '{self.host}'", hint=suggest(self.host, HOSTS))
        refuse_unfit_recording(self.record, self.store, in_store=self.records_in_store)
        for flag in ("--redact", "--shadow"):
            if flag in given and self.record is None and not self.records_in_store:
                raise GatekeeperError(f"{flag} has no effect without a recording", hint="add --record FILE")


def refuse_unfit_recording(file: str | None, store: str | None, *, in_store: bool) -> None:
    if in_store and (file is not None or store is None):
        raise GatekeeperError("--record-in-store needs --store, and takes the place of --record")


def _parse(arguments: list[str]) -> tuple[dict[str, str], list[str]]:
    callers = []
    given: dict[str, str] = {}
    rest = iter(arguments)
    for argument in rest:
        flag, joined, value = argument.partition("=")
        if flag in given and flag != "--caller":
            raise GatekeeperError(f"{flag} is given twice")
        if flag in _WITH_VALUE:
            value = value if joined else next(rest, "")
            if not value or (not joined and value.startswith("--")):
                raise GatekeeperError(f"{flag} needs a value")
        elif argument not in _SWITCHES:
            raise GatekeeperError(
                f"unknown option '{argument.partition('://')[0]}'", hint=suggest(flag, (*_WITH_VALUE, *_SWITCHES))
            )
        given[flag] = value
        callers += [value] * (flag == "--caller")
    return given, callers


def _seconds(text: str) -> float:
    if not (text.isascii() and text.replace(".", "", 1).isdigit() and 0.001 <= float(text) <= 3600):
        raise GatekeeperError("--deadline takes a number of seconds above 0, up to 3600")
    return float(text)

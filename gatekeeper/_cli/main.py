"""The `gatekeeper` command."""

import atexit
import gc
import io
import os
import signal
import sys
from collections import Counter
from collections.abc import Sequence
from importlib import import_module
from itertools import takewhile
from threading import current_thread, main_thread
from typing import Annotated, Any, NoReturn

import typer
from typer.core import TyperGroup

from gatekeeper._cli import commands
from gatekeeper._cli.exits import DONE, INTERRUPTED, PIPE_CLOSED, SIGNALLED, UNUSABLE
from gatekeeper._cli.groups import GROUPS
from gatekeeper._model.errors import GatekeeperError
from gatekeeper._model.files import describe_os_error
from gatekeeper._model.version import VERSION
from gatekeeper._store.address import without_password

_OBJECTS_BETWEEN_COLLECTIONS = 100_000
_POLICY_OPTIONS = ("--policy", "--baseline", "--candidate", "--shadow")
_OTHER_SINGLE_OPTIONS = ("--contract", "--by", "--accept", "--write-accepted", "--since", "--until", "--url", "--store",
                         "--map")  # fmt: skip


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    """Run one command and exit. No failure shows a traceback unless GATEKEEPER_DEBUG is set."""
    if arguments is None:
        arguments = sys.argv[1:]
        # Start-up makes many objects and no garbage. Collecting often, and again at exit, costs a fifth of it.
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        atexit.register(gc.freeze)
        _notice_short_writes()
    for stream in (sys.stdout, sys.stderr):
        if reconfigure := getattr(stream, "reconfigure", None):
            reconfigure(errors="backslashreplace")
    if current_thread() is main_thread():
        # Unwinding, as for Ctrl-C, removes temporary files and workers.
        for ending in (signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM)):
            if signal.getsignal(ending) != signal.SIG_IGN:
                signal.signal(ending, lambda number, _: sys.exit(SIGNALLED + number))
    try:
        _refuse_repeats(arguments)
        build_app(arguments[0] if arguments else None)(arguments, prog_name="gatekeeper")
    except BrokenPipeError:
        _discard_output()
        sys.exit(PIPE_CLOSED)
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
    except Exception as failure:
        from gatekeeper._cli.output import complain, is_debugging

        if is_debugging():
            raise
        try:
            complain(_as_user_error(failure))
        except BrokenPipeError:
            _discard_output()
        sys.exit(UNUSABLE)
    sys.exit(0)


def _notice_short_writes() -> None:
    """Under PYTHONUNBUFFERED, Python drops without a word the rest of a write that a closing pipe cut short."""
    if isinstance(raw := getattr(sys.stdout, "buffer", None), io.FileIO):
        whole = io.BufferedWriter(io.FileIO(raw.fileno(), "w", closefd=False))
        sys.stdout = io.TextIOWrapper(whole, sys.stdout.encoding, line_buffering=True)


def _discard_output() -> None:
    """Whatever is still buffered would fail again at exit. Both streams may lead to the one pipe."""
    for stream in (sys.stdout, sys.stderr):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


class _Commands(TyperGroup):
    def make_context(self, *arguments: Any, **options: Any) -> Any:
        """It prints `--help` and `--version`, and the library would exit with 1 if the pipe is closed."""
        try:
            return super().make_context(*arguments, **options)
        except BrokenPipeError:
            _discard_output()
            raise typer.Exit(PIPE_CLOSED) from None

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, self.commands))
        for title, names in GROUPS.items():
            with formatter.section(title):
                # The first sentence whole, where the library would cut it at the line's end.
                formatter.write_dl([(name.ljust(width), self.commands[name].get_short_help_str(200)) for name in names])

    def invoke(self, ctx: Any) -> Any:
        try:
            try:
                return super().invoke(ctx)
            finally:
                if sys.stdout is not None:
                    sys.stdout.flush()
        except typer.BadParameter as failure:
            # The parser passes on its validator's name for the kind of error.
            failure.message = without_password(failure.message.removeprefix("Value error, "))
            raise
        except BrokenPipeError:
            _discard_output()
            # A verdict that nobody heard to the end is no pass, and no failure of a rule either.
            raise typer.Exit(DONE if ctx.invoked_subcommand == "convert" else PIPE_CLOSED) from None
        except Exception as failure:
            # The parser's other errors quote the words that it had no place for.
            if isinstance(message := getattr(failure, "message", None), str) and hasattr(failure, "exit_code"):
                vars(failure)["message"] = without_password(message)
            raise


def build_app(wanted: str | None = None) -> typer.Typer:
    """If `wanted` is a command, no other is loaded."""
    app = typer.Typer(
        cls=_Commands, no_args_is_help=True, add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False
    )
    app.callback()(_root)
    names = [name for group in GROUPS.values() for name in group]
    for name in [wanted] if wanted in names else names:
        module = import_module(f"{commands.__name__}.{name}")
        app.command(name, cls=getattr(module, "Command", None))(module.command)
    return app


def _refuse_repeats(arguments: Sequence[str]) -> None:
    """The parser would keep the last, and report on that one as if it were all."""
    own = takewhile(lambda word: word != "--", arguments)
    for option, times in Counter(word.partition("=")[0] for word in own).items():
        if times > 1 and option in _POLICY_OPTIONS + _OTHER_SINGLE_OPTIONS:
            hint = "to combine policies, write one that `extends` them" if option in _POLICY_OPTIONS else None
            raise GatekeeperError(f"{option} can be given only once", hint=hint)


def _print_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"gatekeeper {VERSION}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_print_version, is_eager=True)
    ] = False,
) -> None:
    """A policy engine for AI agents' tool calls."""


def _as_user_error(failure: Exception) -> GatekeeperError:
    if isinstance(failure, GatekeeperError):
        # A store's URL that is mistyped is taken for the name of a file.
        if failure.file and failure.file.startswith("postgres"):
            failure.file = without_password(failure.file)
        return failure
    if isinstance(failure, OSError):
        return GatekeeperError(describe_os_error(failure), failure.filename)
    hint = "this is a bug in Gatekeeper or a plugin; GATEKEEPER_DEBUG=1 shows where"
    return GatekeeperError(f"unexpected {type(failure).__name__}: {failure}", hint=hint)

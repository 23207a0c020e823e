"""The `gatekeeper-hook` command.

A host lets the call go on after any exit code but 0 and 2, and after a time-out. So this process only supervises: the
work is done in a child, which may crash, be killed or hang in C code, and still the answer is a block. Nothing that
could fail to import is imported outside `main`'s `try`.
"""

import os
import sys
from typing import TYPE_CHECKING, NoReturn

if TYPE_CHECKING:
    from gatekeeper._hosts.hook.options import Options

_BLOCK = 2
_MOST_INPUT_BYTES = 64 * 2**20


class _Failure(BaseException):
    """Its text is the reason to block."""


def main() -> NoReturn:
    """Judge the event on standard input, and exit."""
    options, sent = None, b""
    try:
        import gc

        # Collecting costs time, and this process ends before it could need the memory.
        gc.disable()
        from gatekeeper._hosts.hook.options import USAGE, Options

        if sys.argv[1:] in (["--help"], ["-h"]):
            _write(1, USAGE)
            os._exit(0)
        options = Options(sys.argv[1:])
        _fail_on_signals(options.deadline)
        sent = _read(0, _MOST_INPUT_BYTES)
        _write(1, _supervise(options, sent))
        os._exit(0)
    except BaseException as failure:
        _block(f"Blocked, because Gatekeeper could not check this: {_describe(failure)}", options, sent)
    finally:
        os._exit(_BLOCK)


def _fail_on_signals(deadline: float) -> None:
    import signal

    def fail(number: int, _frame: object) -> None:
        late = number == signal.SIGALRM
        raise _Failure(f"there was no answer within {deadline:g} s" if late else f"it was stopped by signal {number}")

    for number in (signal.SIGALRM, signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
        signal.signal(number, fail)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGALRM])
    signal.setitimer(signal.ITIMER_REAL, deadline)


def _supervise(options: "Options", sent: bytes) -> str:
    """The text for standard output. The child's answer is `+` and that text, or `-` and a reason, and then a NUL."""
    import signal

    reading, writing = os.pipe()
    child = os.fork()
    if not child:
        _work(options, sent, writing)
    try:
        os.close(writing)
        answer = _read(reading, end=b"\0").decode()
    except BaseException:
        os.kill(child, signal.SIGKILL)
        raise
    signal.setitimer(signal.ITIMER_REAL, 0)
    if not answer.endswith("\0"):
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        raise _Failure(f"the check was ended by signal {-code}" if code < 0 else f"the check exited with code {code}")
    os.waitpid(child, 0)
    if answer[0] != "+":
        raise _Failure(answer[1:-1])
    return answer[1:-1]


def _work(options: "Options", sent: bytes, pipe: int) -> NoReturn:
    try:
        _write(pipe, _answer(options, sent).replace("\0", "") + "\0")
    finally:
        os._exit(0)


def _answer(options: "Options", sent: bytes) -> str:
    try:
        import json
        import signal

        # If the supervisor is killed, a child that hangs must still let go of the session's lock.
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.setitimer(signal.ITIMER_REAL, options.deadline + 1)
        # Anything that a plugin printed would make the answer invalid.
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        from gatekeeper._hosts.hook.handling import handle

        reply = handle(options, sent)
        if reply.failure is not None:
            return f"-{reply.failure}"
        output = (reply.output or {}) | ({"systemMessage": f"Gatekeeper: {reply.warning}"} if reply.warning else {})
        return f"+{json.dumps(output, allow_nan=False)}\n" if output else "+"
    except BaseException as failure:
        return f"-{_describe(failure)}"


def _block(reason: str, options: "Options | None", sent: bytes) -> None:
    _write(2, reason + "\n")
    if options is not None and sent:
        import json

        from gatekeeper._hosts.hook.dialects import DIALECTS

        if (output := DIALECTS[options.host].on_failure(json.loads(sent), reason)) is not None:
            _write(1, json.dumps(output) + "\n")


def _describe(failure: BaseException) -> str:
    if isinstance(failure, _Failure) or hasattr(failure, "problem"):
        return str(failure)
    if isinstance(failure, OSError) and failure.strerror:
        return f"{failure.filename}: {failure.strerror}" if failure.filename else failure.strerror
    # The text of any other exception could quote the call.
    return f"{type(failure).__name__}: {failure}" if isinstance(failure, ImportError) else type(failure).__name__


def _read(file: int, limit: float = float("inf"), end: bytes | None = None) -> bytes:
    content = bytearray()
    while not (end and content.endswith(end)) and (chunk := os.read(file, 2**20)):
        content += chunk
        if len(content) > limit:
            raise _Failure("the event is larger than the limit of 64 MiB")
    return bytes(content)


def _write(file: int, text: str) -> None:
    rest = memoryview(text.encode(errors="backslashreplace"))
    while rest:
        rest = rest[os.write(file, rest) :]

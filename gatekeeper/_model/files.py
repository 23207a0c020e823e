"""Reading the small text files that people write: policies, signals, contracts and suites."""

# The hook imports this module, and pathlib is slow to import.
# ruff: noqa: PTH123

from gatekeeper._model.errors import GatekeeperError

MAX_FILE_BYTES = 10 * 2**20


def read_text(path: str, error: type[GatekeeperError] = GatekeeperError) -> str:
    """The text of a UTF-8 file of at most 10 MiB. Raises `error`, naming the cause."""
    try:
        with open(path, "rb") as file:
            return decode_text(file.read(MAX_FILE_BYTES + 1), path, error)
    except (OSError, ValueError) as failure:
        raise error(describe_os_error(failure), path) from None


def decode_text(content: bytes, name: str, error: type[GatekeeperError] = GatekeeperError) -> str:
    """The text of a file whose bytes came from elsewhere, under the rules of `read_text`."""
    if len(content) > MAX_FILE_BYTES:
        raise error("the file is larger than the limit of 10 MiB", name)
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as failure:
        line = content.count(b"\n", 0, failure.start) + 1
        raise error("the file is not UTF-8 text", name, line, "save it as UTF-8") from None


def describe_os_error(failure: Exception) -> str:
    """Why a file could not be opened, without the error number."""
    cause = getattr(failure, "strerror", None) or str(failure)
    return cause[:1].lower() + cause[1:]

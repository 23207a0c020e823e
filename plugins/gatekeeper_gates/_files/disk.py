"""What this machine says of a folder's age. It is kept as text in a call's `resolved`, so that a replay agrees."""

# The hook imports this module, and pathlib is slow to import.
# ruff: noqa: PTH120

import os
import stat
import sys
import time
from collections.abc import Callable

MOST_ENTRIES = 10_000
# Saving a file by renaming it takes less than this.
_RENAME_NS = 50_000_000
_CLOCK_REALTIME_COARSE = 5
_AT_FDCWD, _AT_SYMLINK_NOFOLLOW, _STATX_BTIME, _STATX_SIZE, _BTIME_OFFSET = -100, 0x100, 0x800, 256, 80


def file_clock() -> int:
    """No file made from now on has an earlier time. Linux stamps files by a clock that lags the usual one."""
    return time.clock_gettime_ns(_CLOCK_REALTIME_COARSE) if sys.platform == "linux" else time.time_ns()


def outermost_absent(path: str) -> str | None:
    """The first folder that `mkdir -p` would have to make, if any."""
    absent = None
    while True:
        try:
            os.lstat(path)
        except FileNotFoundError:
            absent, path = path, os.path.dirname(path)
        except (OSError, ValueError):
            return None
        else:
            return absent


def survey(path: str) -> tuple[int, bool] | None:
    """The earliest time of anything at or under the path, and whether any of it may have been moved or linked there.

    None if there is a mount, too much to look at, or something that cannot be read.
    """
    born = _birth_times()
    try:
        device, waiting = os.lstat(os.path.dirname(path) + "/.").st_dev, [path]
        earliest, is_suspect = file_clock(), False
        for each in waiting:
            found = os.lstat(each)
            is_folder = stat.S_ISDIR(found.st_mode)
            if is_folder:
                with os.scandir(each) as entries:
                    waiting += (entry.path for entry, _ in zip(entries, range(MOST_ENTRIES), strict=False))
            if (is_folder and found.st_dev != device) or len(waiting) > MOST_ENTRIES:
                return None
            earliest = min(earliest, found.st_mtime_ns, born(each, found))
            is_link = stat.S_ISLNK(found.st_mode) or (not is_folder and found.st_nlink > 1)
            # A move changes a file's status, and not its content.
            is_suspect = is_suspect or is_link or found.st_ctime_ns - found.st_mtime_ns > _RENAME_NS
    except (OSError, ValueError):
        return None
    return earliest, is_suspect


def _birth_times() -> Callable[[str, os.stat_result], int]:
    """When a file was made, or else when it was last written. On Linux, Python's `stat` does not say."""
    import ctypes

    statx = getattr(ctypes.CDLL(None), "statx", None) if sys.platform == "linux" else None
    answer = ctypes.create_string_buffer(_STATX_SIZE)

    def born(path: str, found: os.stat_result) -> int:
        if birth := getattr(found, "st_birthtime", None):
            return int(birth * 1e9)
        is_told = statx is not None and not statx(
            _AT_FDCWD, os.fsencode(path), _AT_SYMLINK_NOFOLLOW, _STATX_BTIME, answer
        )
        seconds = ctypes.c_int64.from_buffer(answer, _BTIME_OFFSET).value
        if not (is_told and seconds and ctypes.c_uint32.from_buffer(answer).value & _STATX_BTIME):
            return found.st_mtime_ns
        return seconds * 10**9 + ctypes.c_uint32.from_buffer(answer, _BTIME_OFFSET + 8).value

    return born

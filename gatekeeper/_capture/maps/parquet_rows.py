"""The rows of a Parquet file, as JSON values, through pyarrow."""

import shutil
from collections.abc import Iterator
from contextlib import ExitStack
from tempfile import TemporaryFile
from typing import Any

from gatekeeper._capture.damage import REST_IS_LOST, Damaged, Record
from gatekeeper._capture.records import STREAM_ERRORS
from gatekeeper._model.errors import CaptureError

_ROWS_AT_ONCE = 256
_BUFFER = 2**20


def parquet_rows(stream: Any, name: str, *, can_seek: bool) -> Iterator[Record]:
    """Numbered from 1. Raises `CaptureError`."""
    try:
        import pyarrow
        from pyarrow.parquet import ParquetFile
    except ImportError:
        hint = "in the project's folder, run: pip install '.[parquet]'"
        raise CaptureError("reading Parquet needs pyarrow", name, hint=hint) from None
    number = 0
    with ExitStack() as stack:
        try:
            if not can_seek:  # A Parquet file's index is at its end.
                source, stream = stream, stack.enter_context(TemporaryFile())
                shutil.copyfileobj(source, stream)
            table = ParquetFile(stream, buffer_size=_BUFFER, pre_buffer=False)
            names = table.schema_arrow.names
            if len(set(names)) < len(names):
                raise CaptureError("two columns have the same name", name, hint="rename one")
            for batch in table.iter_batches(_ROWS_AT_ONCE, use_threads=False):
                columns = [_column(pyarrow, column) for column in batch.columns]
                for row in zip(*columns, strict=True):
                    number += 1
                    yield number, dict(zip(names, map(_plain, row), strict=True))
        except (pyarrow.ArrowException, ValueError, KeyError, OverflowError, *STREAM_ERRORS) as failure:
            cause = f"{REST_IS_LOST}: it is cut off, or not valid Parquet ({type(failure).__name__})"
            yield number + 1, Damaged(cause, unbounded=True)


def _column(pyarrow: Any, column: Any) -> list[Any]:
    def retyped(kind: Any, narrow_floats: Any) -> Any:
        if pyarrow.types.is_timestamp(kind):
            return pyarrow.timestamp("us", kind.tz and "UTC")  # Python has no nanoseconds.
        if pyarrow.types.is_struct(kind):
            return pyarrow.struct([each.with_type(retyped(each.type, narrow_floats)) for each in kind])
        if pyarrow.types.is_list(kind) or pyarrow.types.is_large_list(kind):
            return pyarrow.large_list(retyped(kind.value_type, narrow_floats))
        return narrow_floats if pyarrow.types.is_float32(kind) else kind

    # By way of text, so that 0.1 does not become 0.10000000149.
    as_text, as_number = (retyped(column.type, each) for each in (pyarrow.string(), pyarrow.float64()))
    values: list[Any] = column.cast(as_text, safe=False).cast(as_number).to_pylist(maps_as_pydicts="strict")
    return values


def _plain(value: Any) -> Any:
    if value is None or isinstance(value, (str, int, float)):
        return value
    if isinstance(value, dict):
        # A column of objects gives each row the keys of all the others, as nulls.
        return {str(key): _plain(item) for key, item in value.items() if item is not None}
    if isinstance(value, (list, tuple)):
        return list(map(_plain, value))
    if isinstance(value, bytes):
        try:
            return value.decode()
        except UnicodeDecodeError:
            return value.hex()
    return value.isoformat() if hasattr(value, "isoformat") else str(value)

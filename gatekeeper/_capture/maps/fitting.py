"""Which packaged map fits a file that was refused."""

from contextlib import suppress
from io import BytesIO
from itertools import islice
from typing import Any

from gatekeeper._capture.damage import Record
from gatekeeper._capture.inputs import Input, open_input
from gatekeeper._capture.maps.field_map import FieldMap, packaged_maps
from gatekeeper._capture.maps.fields import NestedRecord, all_hold, records_at
from gatekeeper._capture.maps.layouts import mapped_records
from gatekeeper._capture.recognition import MOST_RECORDS, value_of
from gatekeeper._model.errors import CaptureError, RecordError


def map_advice(source: Input, sample: list[Record]) -> str | None:
    """`sample` is what was read of the file, which is all that is left of a pipe."""
    maps, values = packaged_maps(), list(map(value_of, sample))
    with suppress(CaptureError):
        if source.size is not None:
            with open_input(source) as (stream, raw):
                values = [value for _, value in islice(mapped_records(source, stream, raw, *maps)[1], MOST_RECORDS)]
        elif not any(isinstance(value, (dict, list)) for value in values):
            lines = BytesIO(b"".join(line for _, line in sample if type(line) is bytes))
            values = [value for _, value in mapped_records(source, lines, None, *maps)[1]]
    records = [item for value in values for item in (value if isinstance(value, list) else [value])]
    for field_map in maps:
        if any(_fits(field_map, record) for record in records if isinstance(record, dict)):
            return f"the packaged map {field_map.name} fits it: give --map {field_map.name}"
    return None


def _fits(field_map: FieldMap, value: dict[str, Any]) -> bool:
    """It has a call, or a trace's other step, with the fields that the map cannot do without."""
    rule = field_map.calls
    kinds = [rule.tests["where"], *(field_map.ignored_records if field_map.traced else ())]
    needed = [rule.paths[key] for key in ("tool", "id", "time", "trace") if key in rule.paths]
    with suppress(RecordError):
        for path in rule.records:
            for record in records_at(NestedRecord(value), path.steps, dict.fromkeys(path.steps, 0)):
                if any(all_hold(tests, record) for tests in kinds) and all(
                    any(map(record.values, paths)) for paths in needed
                ):
                    return True
    return False

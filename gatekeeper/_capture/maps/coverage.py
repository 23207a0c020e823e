"""Which of a map's paths matched anything, and which fields there were instead."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from gatekeeper._capture.maps.field_map import FieldMap, RecordRule
from gatekeeper._capture.maps.fields import NestedRecord, opened
from gatekeeper._model.errors import CaptureError, suggest

# A key of any other form may be a value, such as an address.
FIELD_NAME = re.compile(r"[^\W\d][\w .()-]{0,59}")

_RECORDS_SAMPLED = 50
_MOST_FIELDS = 60
_LEVELS_SHOWN = 3


class PathCoverage:
    def __init__(self, field_map: FieldMap) -> None:
        self._map = field_map
        self.matched: set[tuple[RecordRule, str]] = set()
        """By the map's key, and for a test by its key and path. `selected` stands for any record of the rule."""
        self._fields: defaultdict[tuple[RecordRule, str], dict[str, None]] = defaultdict(dict)
        self._sampled: Counter[tuple[RecordRule, str]] = Counter()

    def meet(self, rule: RecordRule, stage: str, record: NestedRecord) -> None:
        """A record has reached a stage: it is `outermost`, one of the rule's `records`, or `selected`."""
        self.matched.add((rule, stage))
        self._sampled[rule, stage] += 1
        if self._sampled[rule, stage] <= _RECORDS_SAMPLED:
            each, prefix = record, ""
            while True:
                self._fields[rule, stage] |= dict.fromkeys(_names(each.value, prefix, _LEVELS_SHOWN - bool(prefix) * 2))
                if each.parent is None:
                    break
                each, prefix = each.parent, f"^.{prefix}"
        for key, tests in rule.tests.items():
            if stage == ("records" if key in ("where", "turn") else "selected"):
                names = ((f"{key} {test.path.written}", test.path) for test in tests)
                self.matched.update((rule, name) for name, path in names if record.values(path))
        for key, paths in rule.paths.items() if stage == "selected" else ():
            if (rule, key) not in self.matched and any(map(record.values, paths)):
                self.matched.add((rule, key))

    def add(self, other: "PathCoverage") -> None:
        self.matched |= other.matched
        for key, names in other._fields.items():
            if len(self._fields[key]) < _MOST_FIELDS:
                self._fields[key] |= names

    @property
    def fits(self) -> bool:
        """Whether the map has anything to do with these records."""
        telling = (key for rule, key in self.matched if key not in ("outermost", "records", "selected"))
        return any(telling)

    def check(self, file: str, *, columns_only: bool = False) -> None:
        """Raises `CaptureError` for a path that matched nothing. One table need not have every kind of record."""
        for rule in sorted(self._map.rules, key=lambda rule: rule.kind != "calls"):
            for key, written, stage in self._misses(rule):
                if not columns_only or (key != "records" and written):
                    raise self._error(rule, key, written, stage, file)

    def _misses(self, rule: RecordRule) -> Iterator[tuple[str, list[str], str]]:
        optional, is_selected = self._map.optional, (rule, "selected") in self.matched
        if (rule, "outermost") not in self.matched or (rule.kind in optional and not is_selected):
            return
        if (rule, "records") not in self.matched:
            yield "records", [path.written for path in rule.records], "outermost"
            return
        for key, tests in rule.tests.items():
            absent = [each.path.written for each in tests if (rule, f"{key} {each.path.written}") not in self.matched]
            # A field that only calls have is absent from a log with no calls.
            if (len(absent) == len(tests)) if key == "where" else (absent and is_selected and key not in optional):
                yield key, absent, "selected" if is_selected else "records"
        if not is_selected and rule.kind != "calls":
            yield "where" if "where" in rule.lines else "records", [], "records"
        for key in sorted(rule.paths, key=lambda key: key != "tool") if is_selected else ():
            if (rule, key) not in self.matched and key in rule.lines and key.partition(".")[0] not in optional:
                yield key, [path.written for path in rule.paths[key]], "selected"

    def _error(self, rule: RecordRule, key: str, written: list[str], stage: str, file: str) -> CaptureError:
        fields = sorted(self._fields[rule, stage], key=lambda name: name.count("."))
        name = "calls" if (rule.kind, key) == ("calls", "records") else key
        what = f"the path {' or '.join(written)} of '{name}'" if written else f"[{rule.kind}]"
        shown = ", ".join(fields[:_MOST_FIELDS]) + ", ..." * (len(fields) > _MOST_FIELDS)
        hints = [near] if written and (near := suggest(written[0], fields)).startswith("did") else []
        if rule.kind != "calls" and key in ("records", "where"):
            hints.append(f"if an export may have none, list '{rule.kind}' in optional")
        elif key not in ("records", "where", "tool"):
            hints.append(f"if an export may lack it, list '{key.partition('.')[0]}' in optional")
        problem = f"{what} matches nothing in {file}; the fields found are: {shown or '(none)'}"
        return CaptureError(problem, self._map.name, rule.lines[key], " ".join(hints) or None)


def _names(value: Any, prefix: str, levels: int) -> Iterator[str]:
    for key, item in list(value.items())[: _MOST_FIELDS * 2] if isinstance(value, dict) else ():
        if FIELD_NAME.fullmatch(key.lstrip("@$")):
            item = opened(item) if levels > 1 else None
            name = f"{prefix}{key}{'[*]' * isinstance(item, list)}"
            yield name
            for inner in item[:3] if isinstance(item, list) else [item]:
                yield from _names(inner, f"{name}.", levels - 1)

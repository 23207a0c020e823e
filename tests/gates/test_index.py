import json

from gatekeeper_gates._index import Index, fingerprint


class Rows(dict):
    """A store like SQLite: it holds JSON, and counts the rows touched."""

    reads = writes = 0

    def get(self, key, default=None):
        self.reads += 1
        return json.loads(self[key]) if key in self else default

    def __setitem__(self, key, value):
        self.writes += 1
        super().__setitem__(key, json.dumps(value))


def test_it_holds_what_a_dict_would_and_touches_few_rows():
    rows = Rows()
    index = Index(rows, "test")
    entries = {fingerprint(str(number)): str(number) for number in range(20_000)}
    pairs = list(entries.items())
    for start in range(0, len(pairs), 10):
        index.add(dict(pairs[start : start + 10]))
    assert rows.writes < 5 * 2000
    assert max(map(len, rows.values())) < 5000
    assert index.find([*entries, fingerprint("absent")]) == entries
    rows.reads = 0
    assert index.find([pairs[0][0], fingerprint("absent")]) == dict(pairs[:1])
    assert rows.reads <= 8

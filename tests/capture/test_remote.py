import sys

import pytest

from gatekeeper import CaptureError, ToolCall, read_capture
from tests.helpers import ROOT


@pytest.mark.parametrize(
    ("url", "absent", "needs", "advice"),
    [
        ("s3://bucket/logs", ["s3fs"], "s3fs", "pip install '.[s3]'"),
        ("s3://bucket/logs", ["s3fs", "fsspec.core"], "s3fs", "pip install '.[s3]'"),
        ("memory://logs", ["fsspec.core"], "fsspec", "pip install '.[dask]'"),
        ("gs://bucket/logs", ["gcsfs"], "gcsfs", "the module gcsfs"),
    ],
)
def test_a_missing_store_package_is_named_with_the_way_to_install_it(monkeypatch, url, absent, needs, advice):
    pytest.importorskip("fsspec")
    for module in absent:
        monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(CaptureError) as raised:
        list(read_capture(url))
    assert raised.value.problem == f"reading this URL needs {needs}"
    assert raised.value.hint.endswith(advice)


def test_a_file_added_since_the_last_read_is_seen(tmp_path, monkeypatch):
    local = pytest.importorskip("fsspec.implementations.local")

    class RemembersListings(local.LocalFileSystem):
        """As s3fs does, for as long as the process lives."""

        def find(self, path, **options):
            return self.dircache.setdefault(path, super().find(path, **options))

        def invalidate_cache(self, path=None):
            self.dircache.clear()

    store = RemembersListings()
    monkeypatch.setattr("fsspec.core.url_to_fs", lambda url: (store, url.removeprefix("store://")))
    calls = []
    for name in ("a.jsonl", "b.jsonl"):
        (tmp_path / name).write_bytes((ROOT / "captures/support.jsonl").read_bytes())
        calls.append(sum(isinstance(event, ToolCall) for event in read_capture(f"store://{tmp_path}")))
    assert calls == [22, 44]

import gzip
import json

import pytest

from gatekeeper import CaptureError, read_capture
from tests.helpers import write_lines

ORDINARY = {
    "package.json": '{"name": "x", "version": "1.0.0", "scripts": {"test": "jest"}}',
    "tsconfig.json": '{\n  // strict\n  "compilerOptions": {}\n}',
    "rows.json": '[{"id": 1, "name": "a", "type": "tool", "data": [{"name": "b", "tags": []}]}]',
    "har.json": '{"entries": [{"request": {"method": "GET"}}], "steps": [{"run": "make"}]}',
    "lsp.jsonl": '{"jsonrpc": "2.0", "id": 1, "method": "textDocument/hover"}',
    "notes.md": '# Notes\n{"half": \n',
    "policy.toml": '[[gate]]\ntype = "budget"\n',
    "image.png": "\x89PNG\r\n\x1a\n\0\0",
}


def test_a_folder_is_read_in_order_and_each_file_once(tmp_path):
    (tmp_path / "b").mkdir()
    for name in ("c", "b/z", "a"):
        write_lines(tmp_path / name, {"tool": name})
    (tmp_path / "b/loop").symlink_to(tmp_path)
    (tmp_path / "link").symlink_to(tmp_path / "a")
    calls = list(read_capture(tmp_path, tmp_path / "c"))
    assert [call.tool for call in calls] == ["a", "b/z", "c"]
    assert len({call.session for call in calls}) == 3


def test_other_files_in_a_folder_are_skipped_and_counted(tmp_path, cli):
    for name, text in ORDINARY.items():
        (tmp_path / name).write_text(text)
    write_lines(tmp_path / "calls", {"tool": "t"})
    ran = cli("convert", tmp_path)
    assert f"skipped {len(ORDINARY)} files" in ran.err
    assert "unreadable" not in ran.out


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (json.dumps({"messages": [{"role": "user"}]}, indent=2).encode()[:-9], "cut off"),
        (b'{"tool": "t", "argu', "cut off"),
        ('{"tool": "t"}\n'.encode("utf-16"), "not UTF-8"),
        (gzip.compress(b'{"tool": "t"}\n', mtime=0)[:14], "the rest of the file"),
    ],
)
def test_a_damaged_capture_is_not_passed_off_as_some_other_file(tmp_path, content, cause):
    (tmp_path / "c").write_bytes(content)
    (lost,) = read_capture(tmp_path)
    assert cause in lost.cause
    with pytest.raises(CaptureError, match=cause):
        list(read_capture(tmp_path / "c"))


def test_an_unrecognised_file_says_what_was_seen(tmp_path, cli):
    (tmp_path / "c").write_text(ORDINARY["package.json"])
    ran = cli("convert", tmp_path / "c")
    assert ran.code == 2
    assert "an object with the keys name, version, scripts" in ran.err
    assert "otel-genai" in ran.err


def test_missing_files_and_unknown_formats_are_named(tmp_path):
    with pytest.raises(CaptureError, match="absent: no such file"):
        read_capture(tmp_path / "absent")
    with pytest.raises(CaptureError, match="did you mean 'langsmith'"):
        read_capture(tmp_path, format="langsmit")

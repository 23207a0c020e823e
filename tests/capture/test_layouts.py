"""Files as people save them."""

import gzip
import json
import math

import pytest

from gatekeeper import ToolCall, read_capture

RECORDS = [{"tool": f"t{n}", "session": "s", "arguments": {"text": "a\u2028b é", "n": [n]}} for n in range(12)]
LINES = [json.dumps(record, ensure_ascii=False) for record in RECORDS]
PRETTY = [json.dumps(record, indent=2) for record in RECORDS]
LAYOUTS = {
    "lines": "\n".join(LINES) + "\n",
    "no final newline": "\n".join(LINES),
    "blank lines": "\n \n" + "\n\t\n\n".join(LINES) + "\n\n",
    "carriage returns": "\r".join(LINES),
    "trailing commas": ",\n".join(LINES),
    "joined files": "\n".join(LINES[:3]) + "\ufeff" + "\n\ufeff".join(LINES[3:]),
    "array": json.dumps(RECORDS),
    "pretty array": json.dumps(RECORDS, indent=2),
    "array with no indentation": json.dumps(RECORDS, indent=0),
    "array with an item a line": "[\n" + ",\n".join(LINES) + "\n]\n",
    "two pretty arrays": json.dumps(RECORDS[:5], indent="\t") + json.dumps(RECORDS[5:], indent="\t"),
    "an array a line": json.dumps(RECORDS[:5]) + "\n[]\n" + json.dumps(RECORDS[5:]),
    "documents": "\n".join(PRETTY),
    "a line and then documents": "\n".join(LINES[:1] + PRETTY[1:]),
    "events": ": hello\n\n" + "".join(f"event: e\ndata: {line}\n\n" for line in LINES) + "data: [DONE]\n\n",
    "events with no blank lines": "\n".join(f"data:{line}" for line in LINES) + "\ndata: [DONE]",
    "events that span lines": "\n\n".join("data: " + text.replace("\n", "\ndata: ") for text in PRETTY),
}
SAVINGS = {
    "plain": str.encode,
    "windows": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "gzip": lambda text: gzip.compress(text.encode()),
}


@pytest.mark.parametrize("saving", SAVINGS)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_clean_result(tmp_path, layout, saving):
    (tmp_path / "capture.txt").write_bytes(SAVINGS[saving](LAYOUTS[layout]))
    assert list(read_capture(tmp_path / "capture.txt")) == [ToolCall(**record) for record in RECORDS]


@pytest.mark.parametrize("indent", [None, 1])
def test_nan_and_lone_surrogates_are_values(tmp_path, cli, indent):
    (tmp_path / "c").write_text(json.dumps({"tool": "t", "arguments": {"n": math.nan, "s": "\udc80"}}, indent=indent))
    (call,) = read_capture(tmp_path / "c")
    assert math.isnan(call.arguments["n"])
    assert call.arguments["s"] == "\udc80"
    assert '{"n": NaN, "s": "\\udc80"}' in cli("convert", tmp_path / "c").out


def test_values_may_straddle_the_pieces_that_are_read(tmp_path, monkeypatch):
    for module in ("records", "documents"):
        monkeypatch.setattr(f"gatekeeper._capture.{module}.CHUNK", 3)
    (tmp_path / "c").write_bytes(json.dumps(RECORDS, indent=2, ensure_ascii=False).encode())
    assert list(read_capture(tmp_path / "c")) == [ToolCall(**record) for record in RECORDS]

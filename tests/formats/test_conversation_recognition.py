import pytest

from gatekeeper import CaptureError, read_capture
from tests.helpers import write_lines


@pytest.mark.parametrize(
    "record",
    [
        {"name": "Ann", "role": "user"},
        {"messages": ["hello"]},
        {"model": "embedder", "input": ["a", "b"]},
        {"input": "2 + 2", "output": "4"},
        {"question": "?", "choices": ["a", "b"]},
        {"type": "user", "message": "hi", "sessionId": "s", "messageId": 0},
        {"type": "summary", "summary": "a report"},
        {"id": 1, "timestamp": 2},
        {"simulations": [1, 2]},
        {"history": ["ls"]},
    ],
)
def test_ordinary_json_is_not_claimed(tmp_path, record):
    with pytest.raises(CaptureError, match="not a capture"):
        list(read_capture(write_lines(tmp_path / "data.json", record)))

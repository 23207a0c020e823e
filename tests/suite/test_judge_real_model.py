"""The judge against a real server on 127.0.0.1. Opt in with GATEKEEPER_TEST_TRANSFORMERS=path/to/bin/transformers.

That program comes from `pip install torch "transformers[serving]"`, best in a virtual environment of its own. It
downloads the model on first use. Run pytest with -s to see the figures.
"""

import os
import socket
import subprocess
import time

import pytest

from gatekeeper import Judge
from tests.helpers import ROOT

PROGRAM = os.environ.get("GATEKEEPER_TEST_TRANSFORMERS")
MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"

pytestmark = pytest.mark.skipif(not PROGRAM, reason="GATEKEEPER_TEST_TRANSFORMERS is not set")


@pytest.fixture(scope="module")
def endpoint(tmp_path_factory):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    log = tmp_path_factory.mktemp("server") / "log"
    command = [PROGRAM, "serve", MODEL, "--host", "127.0.0.1", "--port", str(port), "--device", "cpu"]
    environment = os.environ | {"OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}
    with log.open("w") as stream:
        server = subprocess.Popen([*command, "--dtype", "float32"], env=environment, stdout=stream, stderr=stream)
    try:
        deadline = time.monotonic() + 300
        while not listening(port):
            assert server.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.5)
        yield f"http://127.0.0.1:{port}/v1"
    finally:
        server.kill()
        server.wait()


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def test_every_real_answer_is_a_score_or_an_error_that_blocks(endpoint):
    judge = Judge("injection", endpoint=endpoint, model=MODEL, timeout=120, parameters={"max_tokens": 64})
    report = judge.calibrate(ROOT / "captures/judge-items.jsonl", repeats=2)
    print(report.to_dict())  # noqa: T201
    results = [result for item in report.items for result in item.results]
    assert len(results) == 24
    # The model is too small to be held to an agreement, but the server must have understood every request.
    assert set(report.errors) <= {"malformed", "cut_off", "out_of_range"}
    assert not [result for result in results if "chat completion" in (result.error or "")]
    for result in results:
        assert (
            (result.verdict.action, result.verdict.error) == ("block", True) if result.error else 0 <= result.score <= 1
        )


def test_a_real_cut_off_is_an_error(endpoint):
    judge = Judge("relevance", endpoint=endpoint, model=MODEL, timeout=120, parameters={"max_tokens": 2})
    assert judge.score("It ships on Friday.", "When does it ship?").error_kind == "cut_off"


def test_a_real_model_misses_a_short_deadline(endpoint):
    judge = Judge("injection", endpoint=endpoint, model=MODEL, timeout=0.2, parameters={"max_tokens": 64})
    assert judge.score("The parcel left on Tuesday. " * 100).error_kind == "timeout"

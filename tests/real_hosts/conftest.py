"""Real coding agents against a scripted model. `make test-hosts` installs them, and runs this with only loopback."""

import os
import socket
from pathlib import Path

import pytest

from tests.real_hosts.sandbox import Sandbox


@pytest.fixture
def sandbox(tmp_path):
    if "GATEKEEPER_TEST_HOSTS" not in os.environ or [name for _, name in socket.if_nameindex()] != ["lo"]:
        pytest.fail("these tests run only in a network namespace that has nothing but loopback: use make test-hosts")
    with Sandbox(tmp_path, Path(os.environ["GATEKEEPER_TEST_HOSTS"]).resolve() / "node_modules") as box:
        yield box

import json
from typing import NamedTuple

import pytest
from hypothesis import HealthCheck, settings

from gatekeeper._cli.main import main

pytest.register_assert_rewrite("tests.routes")
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, suppress_health_check=HealthCheck)
settings.load_profile("seeded")


class Ran(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def cli(capsys, monkeypatch):
    """Runs `gatekeeper` in this process, at 80 columns."""
    monkeypatch.setenv("COLUMNS", "80")

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        ran = Ran(stop.value.code or 0, *capsys.readouterr())
        assert "this is a bug in Gatekeeper" not in ran.err, ran.err
        return ran

    return run

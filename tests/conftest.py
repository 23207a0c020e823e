import json
import os
from importlib.util import find_spec
from typing import NamedTuple

import pytest
from hypothesis import HealthCheck, settings

from gatekeeper._cli.main import main
from tests.postgres_server import PostgresServer, programs

pytest.register_assert_rewrite("tests.routes", "tests.stores.shop", "tests.review.witnesses")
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


@pytest.fixture(scope="session")
def postgres():
    if not os.environ.get("CI") and not (programs() and find_spec("psycopg")):
        pytest.skip("PostgreSQL's programs or psycopg are not installed")
    server = PostgresServer()
    yield server
    server.close()


@pytest.fixture(params=["sqlite", "postgresql"])
def store(request, tmp_path):
    """The URL of an empty store. A test may also ask for "memory", which has none."""
    if request.param == "postgresql":
        return request.getfixturevalue("postgres").new_database()
    return f"sqlite:///{tmp_path}/store.db" if request.param == "sqlite" else None

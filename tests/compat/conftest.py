import sysconfig
from pathlib import Path

import pytest

from tests.compat.stored import HERE, RELEASES, scratch_environment, unpack


@pytest.fixture
def programs():
    return Path(sysconfig.get_path("scripts"))


@pytest.fixture(params=RELEASES)
def released(request, tmp_path, monkeypatch, programs):
    """A copy of what a release wrote, as the current folder."""
    folder = unpack(HERE / "released" / request.param, tmp_path / "released", programs)
    monkeypatch.chdir(folder)
    for name, value in scratch_environment(folder / "home").items():
        monkeypatch.setenv(name, value)
    return folder

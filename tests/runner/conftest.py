import pytest

from support.stand_ins import StandIns


@pytest.fixture
def stand_ins(user, tmp_path, monkeypatch):
    """A PATH without real agent programs, on which a test installs stand-ins."""
    return StandIns(tmp_path / "bin", monkeypatch)

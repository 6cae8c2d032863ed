import pytest


@pytest.fixture(autouse=True)
def _default_limit(monkeypatch):
    monkeypatch.delenv("MVBENCH_MAX_MB", raising=False)

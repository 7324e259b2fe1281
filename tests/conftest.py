import pytest


@pytest.fixture(autouse=True)
def no_keys(monkeypatch):
    """No test may spend a developer's key, or reach their server."""
    for name in ("ABDUCE_API_KEY", "OPENAI_API_KEY", "OPENAI_BASE_URL"):
        monkeypatch.delenv(name, raising=False)

import os

import pytest
from harness import NO_TRACING, Guard

os.environ |= NO_TRACING


@pytest.fixture
def guard(monkeypatch):
    """A real guard of this test's own, which the environment points at."""
    with Guard() as running:
        monkeypatch.setenv("CALLWARDEN_HOME", str(running.home))
        monkeypatch.delenv("CALLWARDEN_SOCKET", raising=False)
        monkeypatch.delenv("CALLWARDEN_TOKEN", raising=False)
        yield running

import os
import socket

import pytest

os.environ.update(
    OPENAI_AGENTS_DISABLE_TRACING="1",
    LANGSMITH_TRACING="false",
    LANGSMITH_TRACING_V2="false",
    LANGCHAIN_TRACING_V2="false",
    ENABLE_INSTRUMENTATION="false",
    OTEL_SDK_DISABLED="true",
)


@pytest.fixture(autouse=True)
def offline(monkeypatch):
    """Fails a test in which a framework tries to connect anywhere."""
    tried = []

    def refuse(*arguments, **options):
        tried.append(arguments)
        raise OSError("these tests use no network")

    monkeypatch.setattr(socket.socket, "connect", refuse)
    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    yield
    assert not tried

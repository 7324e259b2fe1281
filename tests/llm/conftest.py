from contextlib import ExitStack

import pytest
from scripted_server import ScriptedServer

from abduce.llm import connect


@pytest.fixture
def start():
    """Start a scripted server and connect to it."""
    with ExitStack() as stack:

        def start(replies="OK", server=None, **settings):
            server = stack.enter_context(ScriptedServer(replies, **(server or {})))
            return server, stack.enter_context(connect(server.model, server.url, **settings))

        yield start

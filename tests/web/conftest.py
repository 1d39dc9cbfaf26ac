from contextlib import ExitStack

import pytest

from tests.support.web import web_ui


@pytest.fixture
def results(tmp_path):
    (tmp_path / "results").mkdir()
    return (tmp_path / "results").resolve()


@pytest.fixture
def serve(settings, results):
    """Starts a server on `results` that lasts for the test. Takes what `web_ui` takes."""
    with ExitStack() as stack:
        yield lambda settings=settings, **config: stack.enter_context(web_ui(settings, results, **config))


@pytest.fixture
def web(serve):
    return serve()

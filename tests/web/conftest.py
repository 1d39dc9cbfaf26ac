import shutil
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


@pytest.fixture(scope="module")
def module_server(settings, tmp_path_factory):
    with web_ui(settings, tmp_path_factory.mktemp("viewer") / "results") as web:
        yield web


@pytest.fixture
def viewer(module_server):
    """A server that the module shares, whose `.results` folder begins empty."""
    module_server.results = module_server.site.config.results
    shutil.rmtree(module_server.results, ignore_errors=True)
    module_server.results.mkdir()
    return module_server

"""The samples in `1/` are what the first release wrote. Never write them again: a new format gets `2/`."""

import shutil
from pathlib import Path

import pytest

from tests.support.cli import ssebench


@pytest.fixture
def samples(tmp_path):
    """A copy, since opening a store writes to it."""
    return shutil.copytree(Path(__file__).with_name("1"), tmp_path / "samples", symlinks=True)


@pytest.fixture
def command(samples):
    """Runs `ssebench` among the samples, on their store and with no engine."""

    def run(*args, status=0, **values):
        env = {"SSEBENCH_STORE": samples / "store", "DOCKER_HOST": f"unix://{samples}/absent", **values}
        return ssebench(*args, cwd=samples, env=env, status=status)

    return run

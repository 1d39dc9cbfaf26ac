import subprocess
import sys
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def pip_install(tmp_path_factory):
    """Installs a project into a folder of its own, for PYTHONPATH."""

    def install(project):
        target = tmp_path_factory.mktemp("site")
        options = ("--quiet", "--no-index", "--no-build-isolation", "--no-deps", "--target", target)
        subprocess.run([sys.executable, "-m", "pip", "install", *options, project], check=True)
        return target

    return install


@pytest.fixture(scope="session")
def acme(pip_install):
    return pip_install(Path(__file__).with_name("acme"))

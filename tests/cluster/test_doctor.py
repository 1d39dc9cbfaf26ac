"""`ssebench doctor` for a client of the cluster."""

import json

import pytest

from tests.support.cli import ssebench

pytestmark = pytest.mark.slow


def test_doctor_checks_the_cluster_and_needs_no_engine(space, tmp_path):
    def statuses(status, **env):
        env = {**space.env, "DOCKER_HOST": f"unix://{tmp_path}/none.sock", **env}
        report = json.loads(ssebench("doctor", "--json", cwd=tmp_path, env=env, status=status).stdout)
        found = {check["name"]: check["status"] for check in report["checks"]}
        return [found.get(name) for name in ("docker", "kubernetes", "proxy")]

    assert statuses(0) == ["warn", "ok", "warn"]
    assert statuses(1, SSEBENCH_K8S_NAMESPACE="default") == ["warn", "fail", None]

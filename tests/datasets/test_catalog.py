import json
import shutil
import subprocess
import sys
import threading
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from ssebench.datasets import find_task, open_dataset
from ssebench.datasets.catalog import open_catalog
from ssebench.datasets.manifest import render
from ssebench.datasets.validation import validate
from ssebench.errors import FetchError, UserError
from ssebench.settings import Settings
from tests.support.cli import refusal, ssebench
from tests.support.datasets import CONFIG, write_plain_dataset, write_varied_dataset
from tests.support.trees import write_tree


@pytest.fixture
def dataset(tmp_path):
    folder = write_varied_dataset(tmp_path / "home/datasets/pilot")
    manifest = render(validate(open_dataset(folder)).manifest().model_dump(mode="json"))
    return write_tree(folder, {"manifest.json": manifest})


@pytest.fixture
def home(tmp_path):
    """Settings whose home has the dataset as its pilot."""
    return Settings(tmp_path / "home", tmp_path, {})


@pytest.fixture
def service(dataset):
    with ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=dataset)
    ) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_every_kind_of_catalog_gives_the_task_of_the_folder(dataset, home, service):
    local = find_task("tinycsv-1", local=dataset)
    assert (local.dataset, local.dataset_version, local.folder) == (
        "pilot",
        "sample-v1",
        dataset / "tinycsv-1",
    )
    for catalog in (None, dataset, dataset / "manifest.json", service, f"{service}/manifest.json?a=1"):
        task = find_task("tinycsv-1", catalog=catalog, settings=home)
        assert (task, task.files_sha256) == (local, local.files_sha256)


def test_the_option_wins_over_the_setting_and_that_over_the_pilot(dataset, home, tmp_path):
    copy = shutil.copytree(dataset, tmp_path / "copy", symlinks=True)
    settings = replace(home, values={"SSEBENCH_CATALOG": str(copy)})
    assert find_task("tinycsv-1", settings=settings).folder.parent == copy
    assert find_task("tinycsv-1", catalog=dataset, settings=settings).folder.parent == dataset


def test_a_folder_that_differs_from_the_catalog_is_not_used(dataset, home):
    listed = find_task("tinycsv-1", settings=home).files_sha256
    write_tree(dataset, {"tinycsv-1/sse/test.sh": "#!/bin/sh\ntrue\n"})
    task = find_task("tinycsv-1", settings=home)
    assert (task.folder, task.files_sha256) == (None, listed)
    with pytest.raises(UserError, match="run `ssebench dataset manifest` or name its dataset with --local"):
        task.require_folder()


@pytest.mark.parametrize("name", ["tinycsv1", "../pilot/tinycsv-1", "tinycsv-1/", ".locks", "", "a\0"])
@pytest.mark.parametrize("source", ["local", "catalog"])
def test_an_unknown_task_is_refused_with_the_choices(dataset, home, source, name):
    with pytest.raises(UserError, match=r"unknown task .* choose from Zoe__2\.x, tinycsv-1"):
        find_task(name, settings=home, **{source: dataset})


def test_a_task_can_be_run_before_its_dataset_is_complete(tmp_path):
    write_tree(tmp_path, {"tinycsv-1/config.yaml": CONFIG, "broken/sse/config.yaml": "["})
    assert find_task("tinycsv-1", local=tmp_path).dataset_version == "unversioned"


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda m: json.dumps(m, indent=1)[:300], r"manifest.json:\d+: not valid JSON"),
        (lambda m: "[]", "expected a mapping"),
        (lambda m: json.dumps(m | {"extra": 1}), "extra: unknown key"),
        (lambda m: json.dumps(m | {"tasks": m["tasks"] * 2}), "listed twice"),
        (lambda m: json.dumps(m | {"dataset": "../x"}), "dataset: expected letters"),
    ],
)
def test_a_damaged_manifest_is_named(dataset, home, damage, message):
    path = dataset / "manifest.json"
    path.write_text(damage(json.loads(path.read_text())))
    with pytest.raises(UserError, match=message):
        find_task("tinycsv-1", settings=home)


def test_a_catalog_that_does_not_answer_is_named_without_its_secrets(home, service):
    with pytest.raises(FetchError) as caught:
        find_task(
            "a", catalog=service.replace("//", "//me:hunter2@") + "/absent?token=hunter2", settings=home
        )
    assert str(caught.value) == f"the catalog {service}/absent/manifest.json answered 404; check the URL"


def test_finding_a_task_imports_nothing_slow(dataset):
    code = f"from ssebench.datasets import find_task; find_task('tinycsv-1', catalog='{dataset}')\n"
    code += "import sys; print(*sys.modules)"
    modules = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "ssebench.datasets.catalog" in modules
    assert not modules & {"httpx", "rich", "tomlkit", "python_on_whales", "yaml"}


def test_tasks_are_listed_from_a_catalog_or_a_folder(dataset):
    table = ssebench("tasks", "list", "--catalog", dataset).stdout
    assert [line.split()[:2] for line in table.splitlines()] == [
        ["ID", "LANGUAGE"],
        ["Zoe__2.x", "go"],
        ["tinycsv-1", "c"],
    ]
    registry = {"SSEBENCH_REGISTRY": "registry.example.org/team/"}
    listed, local = (
        json.loads(ssebench("tasks", "list", "--json", option, dataset, env=registry).stdout)
        for option in ("--catalog", "--local")
    )
    assert listed == local
    assert listed[0] == {
        "id": "Zoe__2.x",
        "language": "go",
        "project": "zoë <&> 日本語",
        "repository": "https://example.org/zoe?a=1",
        "base": "registry.example.org/team/base-generic-go:1.0.0",
        "image": "registry.example.org/team/case/pilot/zoe__2.x:sample-v1",
        "arch": ["amd64"],
        "checks": ["function_test"],
    }


def test_a_task_that_cannot_be_read_is_said_and_the_others_are_listed(dataset):
    write_tree(dataset, {"broken/sse/config.yaml": "id: ["})
    done = ssebench("tasks", "list", "--local", dataset, status=1)
    assert "tinycsv-1" in done.stdout
    assert done.stderr.startswith("warning: broken is left out: ")


def test_a_wrong_catalog_is_refused_in_one_line(tmp_path):
    folder = write_plain_dataset(tmp_path / "sample")
    assert "has no manifest.json" in refusal("tasks", "list", "--catalog", folder)
    assert "does not exist" in refusal("tasks", "list", "--catalog", tmp_path / "absent")
    assert "not allowed with" in refusal("tasks", "list", "--catalog", folder, "--local", folder)


def test_a_setting_may_start_at_the_home_folder_as_no_shell_expands_dotenv(dataset, home, monkeypatch):
    monkeypatch.setenv("HOME", str(dataset.parent))
    (dataset.parent / "pins.json").write_text('{"dataset": "other", "version": "v1", "images": {}}')
    settings = home.with_values(SSEBENCH_CATALOG="~/pilot", SSEBENCH_IMAGES_LOCK="~/pins.json")
    catalog = open_catalog(None, settings)
    assert (catalog.folder, catalog.lock.dataset) == (dataset, "other")
    assert settings.with_values(XDG_CACHE_HOME="~/cache").store == dataset.parent / "cache/ssebench"

import json
import os
from pathlib import Path

import jsonschema
import pytest
import yaml

from ssebench.datasets import open_dataset
from ssebench.datasets.task import files_hash, hash_files
from ssebench.datasets.validation import validate
from tests.support.cli import ROOT, refusal, ssebench
from tests.support.datasets import CONFIG, write_plain_dataset, write_varied_dataset
from tests.support.tasks import GRADING, task_config, write_task
from tests.support.trees import write_tree

# SSEBench 1.1.0 writes these very bytes for the same dataset.
GOLDEN = Path(__file__).with_name("varied-manifest.json")


def schema(name):
    loaded = json.loads((ROOT / "datasets/schema" / f"{name}.schema.json").read_text())
    jsonschema.Draft202012Validator.check_schema(loaded)
    return jsonschema.Draft202012Validator(loaded)


def test_the_manifest_of_a_1_1_dataset_is_the_one_that_1_1_writes(tmp_path):
    folder = write_varied_dataset(tmp_path / "Varied")
    ssebench("dataset", "manifest", folder, "--generated-from", "abc123")
    assert (folder / "manifest.json").read_bytes() == GOLDEN.read_bytes()


def test_the_files_hash_matches_the_test_vector_of_the_format(tmp_path):
    files = hash_files(write_tree(tmp_path, {"Dockerfile": "", "sse/é.txt": "a\n"}))
    assert files_hash(files) == "87b73748ec4bc781f35ace6487d011a14bb0e2aacd494e1fd3cb78abed73ac87"


def test_grading_is_written_only_as_far_as_it_is_set(tmp_path):
    manifest = validate(open_dataset(write_task(tmp_path / "toys").parent)).manifest().model_dump(mode="json")
    assert manifest["tasks"][0]["metadata"]["grading"] == GRADING
    assert "generated_from" not in manifest
    schema("manifest").validate(manifest)


def test_check_keeps_the_recorded_commit_and_writes_nothing(tmp_path):
    folder = write_plain_dataset(tmp_path / "sample")
    assert "is missing" in refusal("dataset", "manifest", folder, "--check")
    ssebench("dataset", "manifest", folder, "--generated-from", "abc123")
    written = (folder / "manifest.json").read_bytes()
    assert "up to date" in ssebench("dataset", "manifest", folder, "--check").stdout
    assert "out of date" in refusal("dataset", "manifest", folder, "--check", "--generated-from", "def456")
    write_tree(folder, {"tinycsv-1/tinycsv/csv.c": "changed"})
    assert "out of date" in refusal("dataset", "manifest", folder, "--check")
    assert (folder / "manifest.json").read_bytes() == written


def test_the_manifest_can_go_elsewhere(tmp_path):
    folder = write_varied_dataset(tmp_path / "Varied")
    printed = ssebench("dataset", "manifest", folder, "-o", "-", env={"PYTHONIOENCODING": "ascii"}).stdout
    ssebench("dataset", "manifest", folder, "-o", tmp_path / "new/manifest.json")
    assert printed == (tmp_path / "new/manifest.json").read_text()
    assert not (folder / "manifest.json").exists()
    assert "name a file" in refusal("dataset", "manifest", folder, "-o", tmp_path)


def test_the_folder_can_be_given_as_to_other_commands(tmp_path):
    folder = write_varied_dataset(tmp_path / "Varied")
    for command in ("validate", "manifest", "lock"):
        ssebench("dataset", command, "--local", folder)
    assert (folder / "manifest.json").exists() and (folder / "images.lock.json").exists()
    assert "not allowed with" in refusal("dataset", "manifest", folder, "--local", folder)


def test_an_invalid_dataset_keeps_its_old_manifest(tmp_path):
    folder = write_plain_dataset(tmp_path / "sample", {"sse/run.sh": None})
    write_tree(folder, {"manifest.json": "old"})
    assert "sse/run.sh" in ssebench("dataset", "manifest", folder, status=1).stderr
    assert (folder / "manifest.json").read_text() == "old"


def test_a_file_name_that_json_cannot_hold_is_refused(tmp_path):
    folder = write_plain_dataset(tmp_path / "sample", {os.fsdecode(b"caf\xe9"): ""})
    assert "is not UTF-8" in refusal("dataset", "manifest", folder)


def test_the_committed_schemas_are_current():
    assert "up to date" in ssebench("dataset", "schema", "--check", cwd=ROOT).stdout


def test_schemas_are_written_and_checked(tmp_path):
    ssebench("dataset", "schema", "-o", tmp_path)
    names = {path.name.removesuffix(".schema.json") for path in tmp_path.iterdir()}
    assert names == {"task", "dataset", "manifest", "images-lock"}
    (tmp_path / "task.schema.json").write_text("{}")
    assert "task.schema.json is out of date" in refusal("dataset", "schema", "-o", tmp_path, "--check")


def test_the_schemas_accept_what_we_do():
    schema("task").validate(yaml.safe_load(CONFIG))
    schema("task").validate(task_config())
    schema("dataset").validate({"version": "pilot-v1"})
    schema("manifest").validate(json.loads(GOLDEN.read_text()))
    pinned = {"digest": "sha256:" + "0" * 64, "files_sha256": "0" * 64, "revision": "0" * 40}
    schema("images-lock").validate({"dataset": "pilot", "version": "v1", "images": {"toy": pinned}})


@pytest.mark.parametrize(
    "keys", [{"id": "-a"}, {"project": None}, {"extra": 1}, {"source": "src"}, {"grading": {"tests": {}}}]
)
def test_the_task_schema_refuses_what_we_do(keys):
    assert not schema("task").is_valid(task_config(**keys))

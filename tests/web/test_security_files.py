"""An agent wrote part of a run's directory, so nothing outside it may be read through it."""

import os
import shutil

import pytest

from ssebench.records.directory import MAX_FILE_BYTES
from tests.support.cli import ROOT
from tests.support.results import write_run
from tests.support.runs import eventually

SECRET = '{"seq": 0, "type": "message", "content": "private-words"}\n'
FILES = ["final.patch", "reference.patch", "agent.log", "post-review.txt", "archive/dialog.jsonl"]
ROUTES = ["", "/diff", "/reference/patch", "/logs", "/agent/dialog"]


@pytest.fixture
def results(viewer):
    return viewer.results


@pytest.fixture
def run(results):
    folder = write_run(results, "toy", "passed", run_id="one")
    (folder / "archive").mkdir()
    return folder


@pytest.fixture
def outside(tmp_path):
    (tmp_path / "outside").mkdir()
    (tmp_path / "outside" / "dialog.jsonl").write_text(SECRET)
    return tmp_path / "outside" / "dialog.jsonl"


def shows_secret(viewer):
    answers = [viewer.get(f"/api/containers/one{route}") for route in ROUTES]
    answers += [viewer.get("/api/containers/one/download", params={"name": name}) for name in FILES]
    assert all(answer.status_code < 500 for answer in answers)
    return ["private-words" in answer.text for answer in answers]


def test_regular_files_are_shown_and_links_are_not(run, outside, viewer):
    for name in FILES:
        shutil.copy(outside, run / name)
    assert all(shows_secret(viewer))
    for name in FILES:
        (run / name).unlink()
        (run / name).symlink_to(outside)
    assert not any(shows_secret(viewer))
    assert "its path has a link" in viewer.json("/api/containers/one")["faults"][0]


def test_a_linked_folder_is_not_entered(run, outside, viewer):
    (run / "archive").rmdir()
    (run / "archive").symlink_to(outside.parent)
    assert not any(shows_secret(viewer))


def test_a_named_pipe_is_not_waited_for(run, viewer):
    for name in FILES:
        os.mkfifo(run / name)
    assert not any(shows_secret(viewer))
    assert "not a regular file" in viewer.json("/api/containers/one")["faults"][0]


@pytest.mark.parametrize("route", ["download", "logs"])
def test_a_name_cannot_leave_the_run(run, outside, viewer, route):
    for name in (
        os.path.relpath(outside, run),
        str(outside),
        "archive/../../one/summary.json",
        "a\0b",
        "",
        "x" * 5000,
    ):
        response = viewer.get(f"/api/containers/one/{route}", params={"name": name})
        assert response.status_code in (400, 404) or response.json()["text"] == ""


def test_a_run_behind_a_link_is_not_listed_or_read(run, results, outside, viewer):
    shutil.copy(outside, run / "final.patch")
    key = viewer.json("/api/containers/one")["key"]
    (results / "toy").rename(outside.with_name("toy"))
    (results / "toy").symlink_to(outside.with_name("toy"))
    assert viewer.get(f"/api/containers/{key}/diff").status_code == 404
    eventually(lambda: viewer.json("/api/containers")["total"] == 0)


def test_a_trial_behind_a_link_is_not_scored(results, tmp_path, viewer):
    def verdicts():
        return [
            each.get("verdict") for each in viewer.json("/scorecards/night:dummy")["scorecard"]["results"]
        ]

    shutil.copytree(ROOT / "tests/formats/1/results", results, dirs_exist_ok=True)
    assert verdicts() == [False]
    (results / "toy").rename(tmp_path / "toy")
    (results / "toy").symlink_to(tmp_path / "toy")
    assert verdicts() == [None]
    assert "Its path has a link" in viewer.get("/sweeps/night").text


def test_a_file_over_the_limit_is_not_read_whole(run, viewer):
    for name in ("final.patch", "agent.log"):
        with (run / name).open("wb") as file:
            file.seek(MAX_FILE_BYTES)
            file.write(b"the end")
    for route in ("diff", "files"):
        assert "32 MiB" in viewer.get(f"/api/containers/one/{route}").json()["error"]
    assert "It cannot be shown here." in viewer.get("/runs/one").text
    assert "32 MiB" in viewer.json("/api/containers/one")["faults"][0]
    assert viewer.get("/api/containers/one/download", params={"name": "final.patch"}).status_code == 400
    log = viewer.json("/api/containers/one/logs")["text"]
    assert len(log) == 2**18 and log.endswith("the end")


def test_a_download_is_never_a_page(run, viewer):
    name = 'archive/"\r\n<b>.html'
    (run / name).write_text("<script>alert(1)</script>")
    headers = viewer.get("/api/containers/one/download", params={"name": name}).headers
    assert headers["content-type"] == "application/octet-stream"
    assert headers["content-disposition"] == 'attachment; filename="one-____b_.html"'


def test_an_agent_cannot_pass_off_a_review_or_a_run(run, results, viewer):
    (run / "archive" / "oracle").mkdir()
    (run / "archive" / "oracle" / "review.txt").write_text("Flawless.")
    write_run(run / "archive", "toy", "passed", run_id="forged")
    assert viewer.json("/api/containers/one")["review"] is None
    assert viewer.get("/api/containers/forged").status_code == 404

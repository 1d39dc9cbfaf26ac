"""The run list and the views of a run, from directories alone."""

import json
import os
import shutil

import pytest
from jsonschema import Draft202012Validator
from openapi_spec_validator import validate

from ssebench.files import write_atomic
from ssebench.records.directory import RunDirectory
from ssebench.web.runs import Dialog, parse_changes, similarity
from ssebench.web.runs.scanner import Scanner
from tests.support.results import write_run
from tests.support.runs import eventually
from tests.support.tasks import FIX


def ids(viewer, **query):
    return [run["id"] for run in viewer.json("/api/containers", **query)["containers"]]


def say(folder, *entries, mode="a"):
    (folder / "archive").mkdir(exist_ok=True)
    with (folder / "archive" / "dialog.jsonl").open(mode) as file:
        file.writelines(entry if isinstance(entry, str) else f"{json.dumps(entry)}\n" for entry in entries)


def message(seq, content="Hello", **fields):
    return {"seq": seq, "type": "message", "content": content, **fields}


def seqs(viewer, **query):
    return [entry["seq"] for entry in viewer.json("/api/containers/one/agent/dialog", **query)["entries"]]


@pytest.fixture
def results(viewer):
    return viewer.results


@pytest.fixture
def run(results):
    return write_run(results, "toy", "passed", run_id="one")


def test_the_openapi_document_is_valid_and_true(run, viewer):
    say(run, message(0, tokens={"in": 1, "out": 2}))
    (run / "final.patch").write_text(FIX)
    document = viewer.json("/api/openapi.json")
    validate(document)
    needs_more = ("/download", "/launch/logs", "/launch/doctor")
    paths = [path for path in document["paths"] if path.startswith("/api/") and not path.endswith(needs_more)]
    reads = [path for path in paths if "get" in document["paths"][path]]
    assert len(reads) > 15
    for path in reads:
        schema = document["paths"][path]["get"]["responses"]["200"]["content"]["application/json"]["schema"]
        validator = Draft202012Validator({**schema, "components": document["components"]})
        validator.validate(viewer.json(path.replace("{id}", "one")))
    assert viewer.get("/docs").status_code == viewer.get("/redoc").status_code == 404


def test_the_list_is_searched_filtered_and_paged(results, viewer):
    write_atomic(results / ".sweeps/night/sweep.json", "{}")
    write_run(results, "Zlib", "passed", run_id="a")
    write_run(results, "zlib-ng", "failed", agent="other", run_id="b")
    write_run(results, "h11", "error", model="acme/small", run_id="night-0123abcd-1-1", spend=None)
    eventually(lambda: ids(viewer) == ["night-0123abcd-1-1", "b", "a"])
    assert ids(viewer, search="ZLIB") == ["b", "a"] and ids(viewer, search="zlib other") == ["b"]
    assert ids(viewer, status="passed") == ids(viewer, task="Zlib") == ["a"] and ids(
        viewer, agent="other"
    ) == ["b"]
    assert ids(viewer, sweep="night") == ids(viewer, model="acme/small") == ["night-0123abcd-1-1"]
    assert ids(viewer, has_container=True) == ids(viewer, offset=3) == []
    page = viewer.json("/api/containers", offset=0, limit=2)
    assert (page["total"], [run["spend"] for run in page["containers"]]) == (3, [None, 0.5])
    assert viewer.site.runs.facets().agent == {"fixer": 2, "other": 1}
    for query in ({"limit": 0}, {"limit": 1001}, {"status": "won"}, {"serch": "x"}):
        response = viewer.get("/api/containers", params=query)
        assert response.status_code == 400 and response.json()["error"].startswith(next(iter(query)))


@pytest.mark.parametrize("few", [500, -1], ids=["at once", "in the background"])
def test_the_list_follows_the_disk(results, viewer, tmp_path, monkeypatch, few):
    monkeypatch.setattr("ssebench.web.runs.index._FEW_RUNS", few)
    monkeypatch.setattr("ssebench.web.runs.refreshed._SHORTEST_REST_SECONDS", 0)
    results.rmdir()
    assert ids(viewer) == []
    directory = RunDirectory.of(results, "toy", "big", "fixer", "one")
    directory.create()
    assert viewer.json("/api/containers/one")["status"] == "running"
    os.utime(directory.path, (0, 0))
    eventually(lambda: ids(viewer, status="unfinished") == ["one"])
    (directory.path / "summary.json").write_text("{")
    eventually(lambda: ids(viewer, status="unreadable") == ["one"])
    assert "summary.json" in viewer.json("/api/containers/one")["faults"][0]
    shutil.copyfile(
        write_run(tmp_path, "toy", "failed", run_id="one") / "summary.json",
        directory.path / "summary.json",
    )
    eventually(lambda: ids(viewer, status="failed") == ["one"])
    shutil.rmtree(directory.path)
    assert viewer.get("/api/containers/one").status_code == 404
    eventually(lambda: ids(viewer) == [])


def test_a_run_with_no_container_is_running_while_its_process_is_at_work(results, viewer):
    directory = RunDirectory.of(results, "toy", "big", "fixer", "one")
    directory.create()
    os.utime(directory.path, (0, 0))
    with directory.in_progress():
        assert viewer.json("/api/containers/one")["status"] == "running"
    eventually(lambda: ids(viewer, status="unfinished") == ["one"])


def test_a_run_id_with_a_date_names_no_sweep(results, viewer):
    write_run(results, "toy", "passed", run_id="nightly-20261225-1200-1")
    assert viewer.json("/api/containers/nightly-20261225-1200-1")["sweep"] is None


def test_a_run_that_has_not_changed_is_not_read_again(run, results, monkeypatch):
    monkeypatch.setattr("ssebench.web.runs.scanner._SETTLING_SECONDS", 0)
    scanner, read, summary = Scanner(results), [], RunDirectory.summary
    monkeypatch.setattr(RunDirectory, "summary", lambda self: read.append(self.path.name) or summary(self))
    assert scanner.scan() is scanner.scan()
    write_run(results, "toy", "failed", run_id="two")
    eventually(lambda: (results / "toy/big/fixer").touch() or len(scanner.scan()) == 2)
    assert read == ["one", "two"]


def test_the_newest_of_one_id_wins_and_a_key_names_each(run, results, viewer):
    os.utime(run, (1, 1))
    write_run(results, "later", "failed", run_id="one")
    rows = eventually(lambda: (rows := viewer.json("/api/containers")["containers"])[1:] and rows)
    assert viewer.json("/api/containers/one")["task"] == "later"
    assert [viewer.json(f"/api/containers/{row['key']}")["task"] for row in rows] == ["later", "toy"]


def test_a_folder_with_any_name_is_listed_and_opens(run, viewer):
    run.rename(run.with_name(os.fsdecode(b"<caf\xe9> copy")))
    [row] = viewer.json("/api/containers")["containers"]
    assert viewer.json(f"/api/containers/{row['key']}")["status"] == "passed"


@pytest.mark.parametrize("action", ["stop", "remove"])
def test_stop_and_remove_tell_a_malformed_id_from_an_unknown_one(run, viewer, action):
    names = ("-x", "a%20b", "latest", "two", "two~0123456789", "one", "one")
    statuses = [viewer.post(f"/api/containers/{name}/{action}").status_code for name in names]
    assert statuses == [400, 400, 400, 404, 404, 200, 200]
    assert (run / "summary.json").exists()


def test_a_dialog_is_paged_by_seq(run, viewer):
    say(run, *(message(2 * n, tokens={"in": 3, "out": 1}) for n in range(50_000)))
    assert seqs(viewer) == list(range(0, 2000, 2))
    assert seqs(viewer, since=99_993) == [99_994, 99_996, 99_998] and seqs(viewer, since=99_998) == []
    assert (
        seqs(viewer, before=7, limit=2) == [4, 6]
        and seqs(viewer, before=2) == [0]
        and seqs(viewer, before=0) == []
    )
    page = viewer.json("/api/containers/one/agent/dialog", since=9, limit=1)
    assert page["entries"] == [message(10, tokens={"in": 3, "out": 1})]
    assert (page["offset"], page["total"], page["tokens"]) == (5, 50_000, {"in": 150_000, "out": 50_000})


def test_a_dialog_is_followed_as_it_is_written_and_when_it_is_replaced(run, viewer):
    line = json.dumps(message(1))
    say(run, message(0), line[:9])
    assert seqs(viewer) == [0]
    say(run, line[9:])
    assert seqs(viewer) == [0, 1]
    say(run, "\n", message(2))
    assert seqs(viewer) == [0, 1, 2]
    say(run, *(message(n, "Another text") for n in range(5, 9)), mode="w")
    assert seqs(viewer) == [5, 6, 7, 8]


def test_no_line_of_a_dialog_hides_the_others(run, viewer):
    deep = '{"seq": 9, "type": "tool", "result": ' + "[" * 5000 + "]" * 5000 + "}\n"
    odd = message(3, "half \ud83d", extra=float("nan"))
    say(
        run,
        "\ufeff",
        message(3),
        "text\n[1]\n\n",
        {"type": "message"},
        deep,
        odd,
        message(10**30),
        message(-4, "Ünd"),
    )
    entries = viewer.json("/api/containers/one/agent/dialog")["entries"]
    assert [(each["seq"], each["content"]) for each in entries] == [
        (3, "Hello"),
        (4, "half ?"),
        (5, "Hello"),
        (6, "Ünd"),
    ]
    assert viewer.site.runs.find("one").dialog.find("üND") == [3]


@pytest.mark.parametrize(("limit", "value"), [("MAX_ENTRIES", 10), ("MAX_FILE_BYTES", 10 * 24 + 5)])
def test_a_dialog_is_capped(run, monkeypatch, limit, value):
    monkeypatch.setattr(f"ssebench.web.runs.dialog.{limit}", value)
    say(run, '{"seq": 0, "type": "x"}\n' * 11)
    dialog = Dialog()
    dialog.read_file(RunDirectory(run))
    page = dialog.page(-1)
    assert (page.total, page.truncated, page.entries[0].seq) == (10, True, 9)


def test_a_log_is_read_in_pieces_of_whole_characters(run, viewer):
    text = "€" * 200_000
    (run / "agent.log").write_text(text)
    pieces = [viewer.json("/api/containers/one/logs", offset=0)]
    while pieces[-1]["end"] < pieces[-1]["size"]:
        pieces.append(viewer.json("/api/containers/one/logs", offset=pieces[-1]["end"]))
    assert len(pieces) == 3 and "".join(piece["text"] for piece in pieces) == text
    assert set(viewer.json("/api/containers/one/logs")["text"]) == {"€"}


def test_the_feeds_of_a_finished_run_tell_all_and_end(run, viewer):
    say(run, *map(message, range(12_000)))
    (run / "final.patch").write_text(FIX)
    (run / "agent.log").write_text("done\n")
    with viewer.socket("/api/containers/one/sdk-ws?since=4") as socket:
        messages = list(map(json.loads, socket))
    assert [e["seq"] for each in messages for e in each.get("entries", ())] == list(range(5, 12_000))
    assert [each["diff"] for each in messages if each["type"] == "diff"] == [FIX]
    assert messages[0]["run"]["id"] == "one" and messages[-1]["patch_result"]["status"] == "passed"
    with viewer.socket("/api/containers/one/logs-ws") as socket:
        assert list(map(json.loads, socket)) == [
            {"type": "log", "text": "done\n"},
            {"type": "end", "status": "passed"},
        ]


AWKWARD = r"""diff --git a/a b.sql b/a b.sql
--- a/a b.sql
+++ b/a b.sql
@@ -3,2 +3,2 @@ table
 kept
--- comment
\ No newline at end of file
+++ counter
diff --git "a/caf\303\251\t.png" "b/caf\303\251\t.png"
new file mode 100644
GIT binary patch
literal 1
IcmZPo000310RR91

diff --git a/gone b/gone
deleted file mode 100644
--- a/gone
+++ /dev/null
@@ -1 +0,0 @@
-bye
diff --git a/run b/run
old mode 100644
new mode 100755
"""


def test_a_diff_is_read_as_files_and_numbered_lines():
    files = parse_changes(AWKWARD)
    assert [(f.path, f.status, f.binary, f.additions, f.deletions) for f in files] == [
        ("a b.sql", "modified", False, 1, 1),
        ("café\t.png", "added", True, 0, 0),
        ("gone", "deleted", False, 0, 1),
        ("run", "modified", False, 0, 0),
    ]
    lines = [tuple(line) for line in files[0].lines if line.kind not in ("hunk", "note")]
    assert lines == [
        ("context", "kept", 3, 3),
        ("removed", "-- comment", 4, None),
        ("added", "++ counter", None, 4),
    ]
    for end in range(len(AWKWARD)):
        assert len(parse_changes(AWKWARD[:end])) <= 4


def test_similarity_is_the_share_of_common_changed_lines():
    def adding(*lines):
        return parse_changes(
            f"--- a/f\n+++ b/f\n@@ -0,0 +1,{len(lines)} @@\n" + "".join(f"+{x}\n" for x in lines)
        )

    assert similarity(adding("a = 1", ""), adding("  a=1")) == 1
    assert similarity(adding("a", "b", "c"), adding("a")) == 0.5
    assert similarity(adding("a"), adding("b")) == 0
    assert similarity([], adding("a")) is None

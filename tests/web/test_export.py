"""`ssebench web --export`."""

import re
from html import unescape

import pytest

from ssebench.errors import UserError
from ssebench.web import export
from ssebench.web.config import WebConfig
from ssebench.web.export import MARK, export_site
from ssebench.web.site import Site
from tests.support.cli import ssebench
from tests.support.pages import write_attacking_run, write_dialog, write_sweep
from tests.support.results import write_run

PILOT_TASK = "h11-cve-2025-43859"


@pytest.fixture
def site(settings, results):
    write_run(results, "toy", "passed", run_id="first")
    config = WebConfig(results=results, workdir=results.parent, local_tasks=results, live=False)
    return lambda: Site(config, settings)


def tree(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_site_is_whole_with_no_engine_and_needs_no_server(results, tmp_path):
    write_sweep(results, "old", {"fixer": {PILOT_TASK: "failed"}})
    write_sweep(results, "index.html", {"fixer": {PILOT_TASK: "passed"}, "idler": {PILOT_TASK: "failed"}})
    write_attacking_run(results)
    said = [{"type": "message", "content": f"step {number}"} for number in range(450)]
    write_dialog(write_run(results, "toy", "passed"), said)
    out = tmp_path / "site"
    done = ssebench("web", "--export", out, cwd=tmp_path, env={"DOCKER_HOST": f"unix://{tmp_path}/none"})
    assert done.stderr == ""

    pages = {path: path.read_text() for path in out.rglob("*.html") if path.is_file()}
    for path, page in pages.items():
        for link in re.findall(r'<[^<>]* (?:href|src)="(?!https://|#)([^"#]*)', page):
            target = (path.parent / unescape(link)).resolve()
            assert target.is_file() and target.is_relative_to(out), (path, link)
        assert not re.search('/api/|<script>|type="module"|data-post', page), path
        assert str(tmp_path) not in page
    assert len(list(out.glob("runs/*/index.html"))) == 5
    assert len(list(out.glob("compare/*.html"))) == 2
    assert [path.name for path in out.glob("tasks/*/")] == [PILOT_TASK]
    assert len(set(re.findall(r"step \d+", "".join(pages.values())))) == 450
    [patch] = out.glob("runs/attack~*/files/final.patch")
    assert patch.read_bytes() == next(results.rglob("final.patch")).read_bytes()


def test_a_second_export_replaces_the_pages_and_keeps_other_files(site, results, tmp_path):
    export_site(site(), out := tmp_path / "site")
    (out / "CNAME").write_text("scores.example")
    (results / "toy").rename(tmp_path / "removed")
    write_run(results, "toy", "failed", run_id="second")
    export_site(site(), out)
    assert [path.name.partition("~")[0] for path in (out / "runs").iterdir()] == ["second"]
    assert {name for name in tree(out) if "/" not in name} == {"CNAME", "index.html", MARK}


def test_an_interrupted_export_leaves_the_earlier_one(site, tmp_path, monkeypatch):
    export_site(site(), out := tmp_path / "site")
    before, draw = tree(out), export.draw

    def interrupted(visit, view):
        if view.template == "run_logs.html":
            raise KeyboardInterrupt
        return draw(visit, view) + "changed"

    monkeypatch.setattr(export, "draw", interrupted)
    with pytest.raises(KeyboardInterrupt):
        export_site(site(), out)
    assert tree(out) == before


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("own", "is not an earlier export"),
        ("own/index.html", "is a file"),
        ("own/index.html/below", "cannot write the site"),
        ("results/site", "overlaps the results"),
    ],
)
def test_a_folder_that_is_not_the_exports_is_left_alone(site, tmp_path, name, cause):
    (tmp_path / "own").mkdir()
    (tmp_path / "own/index.html").write_text("mine")
    before = tree(tmp_path)
    with pytest.raises(UserError, match=cause):
        export_site(site(), tmp_path / name)
    assert tree(tmp_path) == before

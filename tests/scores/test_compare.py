import json

import pytest

from tests.support.results import write_run, write_runs


@pytest.fixture
def old(tmp_path):
    return tmp_path / "old"


@pytest.fixture
def new(tmp_path):
    return tmp_path / "new"


def compared(command, *args):
    return json.loads(command("compare", *args, "--json").out)["comparisons"]


def test_tasks_are_matched_by_id(command, old, new):
    write_runs(
        old, {"up": "failed", "down": "passed passed", "same": "passed", "gone": "passed", "lost": "passed"}
    )
    write_runs(
        new, {"up": "passed", "down": "passed failed", "same": "passed", "added": "failed", "lost": "error"}
    )
    [found] = compared(command, "old", "new")
    assert [[each["task"] for each in found[key]] for key in ("fixed", "broken")] == [["up"], ["down"]]
    assert (found["a"]["only_here"], found["b"]["only_here"], found["b"]["not_measured"]) == (
        ["gone"],
        ["added"],
        ["lost"],
    )
    assert (found["paired_tasks"], found["a"]["pass_rate"]["measured"], found["like_for_like"]) == (
        3,
        4,
        True,
    )


def test_a_changed_benchmark_is_not_put_down_to_the_agent(command, old, new):
    write_runs(old, {"a": "passed", "b": "passed"})
    write_run(new, "a", "failed", case="b" * 64)
    write_run(new, "b", "failed")
    [found] = compared(command, "old", "new")
    assert [each["benchmark_changed"] for each in found["broken"]] == [True, False]
    assert [(each["side"], each["what"], each["tasks"]) for each in found["differences"]] == [
        ("benchmark", "case image", ["a"])
    ]
    assert "changed (case image), so this does not isolate the agent" in command("compare", "old", "new").out


@pytest.mark.parametrize(
    ("change", "what", "alike"),
    [
        ({"timeout": 5}, "time limit", False),
        ({"difficulty": 0}, "difficulty", False),
        ({"version": "v2"}, "dataset version", False),
        ({"receipt": False}, "dataset", False),
        ({"model": "small"}, "model", True),
    ],
)
def test_each_difference_is_named(command, old, new, change, what, alike):
    write_run(old, "a", "passed")
    write_run(new, "a", "passed", **change)
    [found] = compared(command, "old", "new")
    assert (found["differences"][0]["what"], found["like_for_like"]) == (what, alike)


@pytest.mark.parametrize(
    ("after", "options", "status"),
    [
        (["passed"] * 6, (), 0),
        (["passed"] * 3, (), 1),
        (["passed"] * 3, ("--allow-missing",), 0),
        (["error", "passed"], ("--allow-missing",), 1),
        (["failed"] + ["passed"] * 5, (), 1),
        (["error"] + ["passed"] * 5, (), 1),
        (["failed"] * 5 + ["passed"], ("--significance", "0.05"), 0),
        (["failed"] * 6, ("--significance", "0.05"), 1),
    ],
)
def test_fail_on_regression(command, old, new, after, options, status):
    write_runs(old, dict.fromkeys("abcdef", "passed"))
    write_runs(new, dict(zip("abcdef", after, strict=False)))
    command("compare", "old", "new")
    output = command("compare", "old", "new", "--fail-on-regression", *options, status=status)
    assert ("Regression: " in output.err) == bool(status)


def test_with_no_task_in_common_the_gate_does_not_pass(command, old, new):
    write_run(old, "a", "passed")
    write_run(new, "b", "passed")
    gate = ("compare", "old", "new", "--fail-on-regression")
    assert "did not measure a" in command(*gate, status=1).err
    assert "no task was measured" in command(*gate, "--allow-missing", status=1).err


def test_contestants_are_paired_by_name_or_chosen(command, old, new):
    for folder, models in ((old, ("big", "vendor/small", "gone")), (new, ("big", "vendor/small"))):
        for model in models:
            write_run(folder, "a", "passed" if model == "big" else "failed", model=model)
    assert [each["b"]["model"] for each in compared(command, "old", "new")] == ["big", "vendor/small"]
    assert "not compared: fixer/gone" in command("compare", "old", "new").err
    assert "no runs of fixer/gone" in command("compare", "old", "new", "--fail-on-regression", status=1).err
    command("compare", "old", "new", "--fail-on-regression", "--allow-missing")
    command("compare", "new", "old", "--fail-on-regression")
    [found] = compared(command, "old:fixer/vendor/small", "old:fixer/big")
    assert len(found["fixed"]) == 1
    assert "choose from fixer/big" in command("compare", "old:other", "new", status=1).err


def test_a_side_with_two_settings_is_refused(command, old, new):
    for folder, difficulty in ((old, 1), (old, 2), (new, 2)):
        write_run(folder, "a", "passed", difficulty=difficulty)
    assert "several difficulties" in command("compare", "old", "new", status=1).err

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from ssebench.errors import NewerFormatError, UserError
from ssebench.runs import Harness
from ssebench.sweeps.budget import Purse
from ssebench.sweeps.config import SweepConfig, read_config
from ssebench.sweeps.plan import plan_sweep
from tests.support.cli import refusal, ssebench
from tests.support.tasks import write_agent, write_task


@pytest.fixture
def plan(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / ".env").write_text("OPENAI_API_KEY=made-up\n")
    for task, language, kind in (
        ("a", "c", "overflow"),
        ("b", "python", "traversal"),
        ("c", "python", "overflow"),
    ):
        write_task(tmp_path / "toys", task, config={"language": language, "type": kind})
    write_agent(tmp_path / "mine", "#!/bin/sh\n")
    write_models(tmp_path, "one")

    def make(**changes):
        options = {"name": "s", "local": "toys", "agents": ["./mine"], **changes}
        return plan_sweep(Harness(), SweepConfig(**options))

    return make


def write_models(workspace, target):
    (workspace / "models").mkdir(exist_ok=True)
    entries = [
        {"model_name": name, "litellm_params": {"model": f"openai/{target}"}} for name in ("big", "small")
    ]
    (workspace / "models/made-up.yaml").write_text(json.dumps(entries))


def stored(plan):
    plan.directory.write(plan.record)
    return plan.record


@pytest.mark.parametrize(
    ("subset", "ids"),
    [
        ({}, "abc"),
        ({"tasks": ["c", "a", "c"]}, "ac"),
        ({"languages": ["Python"]}, "bc"),
        ({"tags": ["overflow"], "languages": ["python"]}, "c"),
        ({"tags": ["c", "traversal"]}, "ab"),
        ({"languages": ["python"], "limit": 1}, "b"),
    ],
)
def test_subsets(plan, subset, ids):
    record = plan(**subset).record
    assert ([task.id for task in record.tasks], record.dataset_size) == (list(ids), 3)


def test_an_agent_that_uses_no_model_runs_once(plan):
    record = plan(agents=["./mine", "dummy", "reference", "dummy"], models=["big", "small"], trials=2).record
    assert list(map(str, record.contestants)) == ["mine/big", "mine/small", "dummy", "reference"]
    assert len({trial.id for trial in record.each_trial()}) == record.size == 24


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"name": ""}, "give --name"),
        ({"name": "../up"}, "cannot name a sweep"),
        ({"agents": []}, "needs --agent"),
        ({"agents": ["codex"]}, "needs --model"),
        ({"models": ["huge"]}, "unknown model 'huge'"),
        ({"tasks": ["z"]}, "unknown task 'z'"),
        ({"tags": ["overflwo"]}, "did you mean 'overflow'"),
        ({"tags": ["traversal"], "languages": ["c"]}, "drop one filter"),
        ({"models": ["big"], "total_budget": 5}, "lower --budget"),
    ],
)
def test_mistakes_are_refused_before_anything_is_written(plan, tmp_path, changes, said):
    with pytest.raises(UserError, match=said):
        plan(**changes)
    assert not (tmp_path / "results").exists()


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"timeout": 61}, "timeout was 60 and is now 61"),
        ({"difficulty": 0}, "difficulty was 2"),
        ({"egress": "open"}, "egress was restricted"),
        ({"budget": 1}, "budget was 10"),
        ({"trials": 1}, "trials was 2"),
        ({"limit": 2}, "the task c is left out"),
        ({"agents": ["dummy"]}, "mine is left out"),
    ],
)
def test_a_resume_with_other_options_is_refused(plan, changes, said):
    stored(plan(timeout=60, trials=2))
    with pytest.raises(UserError, match=said):
        plan(**{"timeout": 60, "trials": 2, **changes})


@pytest.mark.parametrize(
    ("edit", "said"),
    [
        (lambda root: (root / "mine/run").write_text("#!/bin/bash\n"), "files of the agent mine"),
        (lambda root: (root / "toys/b/notes").write_text("new"), "files of the task b"),
        (lambda root: (root / "toys/dataset.yaml").write_text("version: v9"), "dataset_version was"),
        (lambda root: write_models(root, "two"), "definition of the model big"),
    ],
)
def test_a_resume_after_an_edit_is_refused(plan, tmp_path, edit, said):
    stored(plan(models=["big"]))
    edit(tmp_path)
    with pytest.raises(UserError, match=said):
        plan(models=["big"])


def test_a_sweep_may_grow_and_keeps_its_trials(plan):
    before = stored(plan(limit=1))
    after = plan(agents=["dummy", "./mine"], trials=3, jobs=8, retries=0, total_budget=100).record
    assert {trial.id for trial in before.each_trial()} < {trial.id for trial in after.each_trial()}


def test_a_deleted_attempt_hides_no_later_one(plan):
    made = plan(limit=1, trials=2)
    first, second = made.record.each_trial()
    for trial, attempt in ((first, 2), (first, 3), (first, 10), (second, 1)):
        (made.directory.results / "a/none/mine" / trial.run_id(attempt)).mkdir(parents=True)
    assert [run.path.name for run in made.directory.attempts(first)] == list(map(first.run_id, (2, 3, 10)))
    assert list(map(made.directory.next_run_id, (first, second))) == [first.run_id(11), second.run_id(2)]


def test_a_record_from_a_later_release_is_refused(plan, tmp_path):
    stored(plan())
    (tmp_path / "results/.sweeps/s/sweep.json").write_text('{"format": 2}')
    with pytest.raises(NewerFormatError):
        plan()


def test_a_file_and_options_make_one_plan_and_a_dry_run_writes_nothing(plan, tmp_path):
    (tmp_path / "sweeps").mkdir()
    text = 'local = "../toys"\nagents = "../mine"\nmodels = ["big"]\ntrials = 5\nbudget = 2\nretries = 0\n'
    (tmp_path / "sweeps/nightly.toml").write_text(text, encoding="utf-8-sig", newline="\r\n")
    done = ssebench("sweep", "sweeps/nightly.toml", "--trials", 2, "--dry-run", "--json", cwd=tmp_path)
    shown = json.loads(done.stdout)
    assert (shown["sweep"]["name"], shown["left"], shown["max_spend"]) == ("nightly", 6, 12)
    assert not (tmp_path / "results").exists()


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("trails = 2", "trails: unknown key"),
        ("trials = true", "trials: expected"),
        ("agents = 3", "a list of names"),
    ],
)
def test_a_wrong_file_is_explained(tmp_path, text, said):
    (tmp_path / "s.toml").write_text(text)
    with pytest.raises(UserError, match=said):
        read_config(tmp_path / "s.toml")


def test_a_wrong_amount_is_explained(tmp_path):
    assert "total_budget: expected" in refusal("sweep", "--total-budget", "nan", cwd=tmp_path)


def test_a_run_waits_for_what_others_may_give_back():
    purse = Purse(total=1.0)
    assert purse.reserve(0.4) and purse.reserve(0.4)
    with ThreadPoolExecutor(1) as pool:
        third = pool.submit(purse.reserve, 0.4)
        with pytest.raises(TimeoutError):
            third.result(0.05)
        purse.settle(0.4, 0.2)
        assert third.result(60)
    purse.settle(0.4, None)
    purse.settle(0.4, 0.1)
    assert not purse.reserve(0.4) and purse.reserve(0.3) and purse.reserve(0)

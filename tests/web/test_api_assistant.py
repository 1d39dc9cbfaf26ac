"""The assistant, through the real proxy."""

import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from tests.support.model_server import Step
from tests.support.proxy import CALL_COST
from tests.support.results import write_run
from tests.support.runs import eventually
from tests.support.tasks import FIX

PATH = "/api/containers/one/assistant"


@pytest.fixture
def run(results):
    folder = write_run(results, "toy", "failed", model="scripted", run_id="one", reason="PoC failed")
    (folder / "final.patch").write_text(FIX)
    (folder / "agent.log").write_text("x" * 10**6 + "```\nlast words\n")
    return folder


def ask(web, question="Why did it fail?", path=PATH, **more):
    return web.post(path, json={"question": question, **more})


def test_without_a_usable_model_it_says_what_to_do(run, serve, settings, tmp_path):
    web = serve(replace(settings, workspace=tmp_path))
    assert web.json(PATH) == {"messages": [], "model": None, "models": [], "spend": 0, "budget": 5}
    for response, words in [
        (ask(web), ".env"),
        (ask(web, model="nothing"), "unknown model"),
        (ask(web, " "), "question"),
        (ask(web, "?" * 20_001), "question"),
    ]:
        assert response.status_code == 400 and words in response.json()["error"]


@pytest.mark.slow
def test_it_answers_from_the_files_on_a_key_of_its_own(run, serve, scripted):
    web, before = serve(scripted.settings), {file: file.read_bytes() for file in run.iterdir()}
    scripted.play(Step("The PoC still escapes."))
    assert ask(web).json()["messages"][-1] == {"role": "assistant", "content": "The PoC still escapes."}
    conversation = ask(web, "And then?", model="scripted-messages").json()
    assert conversation["spend"] == pytest.approx(2 * CALL_COST)
    assert (conversation["model"], len(conversation["messages"])) == ("scripted-messages", 4)

    first, second = (call.body for call in scripted.calls)
    briefing = first["messages"][0]["content"]
    assert FIX in briefing and "PoC failed" in briefing and "```\nlast words\n\n````" in briefing
    assert len(briefing) < 30_000 and "tools" not in first and len(second["messages"]) == 3
    assert {file: file.read_bytes() for file in run.iterdir()} == before
    assert scripted.stack.status().client.open_runs() == 0


@pytest.mark.slow
def test_each_run_has_five_dollars_whatever_is_forgotten(run, results, serve, scripted):
    write_run(results, "toy", "passed", model="scripted", run_id="two")
    web = serve(scripted.settings)
    scripted.play(Step(usage=(300_000, 0)))
    assert [ask(web).json()["spend"] for _ in range(2)] == pytest.approx([3, 6], abs=0.01)
    assert web.delete(PATH).json()["messages"] == []
    refused = ask(web)
    assert refused.status_code == 409 and "$5" in refused.json()["error"] and len(scripted.calls) == 2
    assert ask(web, path="/api/containers/two/assistant").json()["spend"] == pytest.approx(3, abs=0.01)


@pytest.mark.slow
def test_one_question_at_a_time_and_a_failure_is_told(run, serve, scripted):
    web, hold = serve(scripted.settings), threading.Event()
    scripted.play(Step("The prompt is too long", status=400, hold=hold))
    with ThreadPoolExecutor() as pool:
        first = pool.submit(ask, web)
        eventually(lambda: scripted.calls or first.done(), 600)
        second = ask(web)
        hold.set()
    assert second.status_code == 409
    assert first.result().status_code == 503 and "too long" in first.result().json()["error"]
    assert web.json(PATH)["messages"] == []

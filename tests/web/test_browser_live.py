"""A real run, from the launcher to its removal, in headless Chromium."""

import pytest
from playwright.sync_api import expect

from ssebench.runs import Harness
from tests.support.browser import chromium, tab
from tests.support.tasks import TASK_ID, write_task

pytestmark = pytest.mark.slow


@pytest.fixture
def page():
    with chromium() as browser, tab(browser) as page:
        yield page


def launch(page, web, task):
    page.goto(f"{web.url}/tasks")
    page.get_by_role("link", name=f"Launch {task}").click()
    page.get_by_role("radio", name="reference").check()
    expect(page.locator("#command")).to_contain_text(f"ssebench run --task {task} ")
    page.get_by_role("button", name="Launch").click()


def test_a_reference_run_is_launched_watched_read_entered_and_removed(page, serve, toy_dataset, toy_options):
    web = serve(live=True, local_tasks=toy_dataset)
    try:
        launch(page, web, TASK_ID)
        expect(page.locator(".heading .pill")).to_have_text("Passed", timeout=600_000)
        expect(page.get_by_label("Grade")).to_contain_text("Every check passed.")
        expect(page.get_by_label("The agent's patch").locator(".added").nth(2)).to_contain_text(
            'raise ValueError("the name leaves the shelf")'
        )
        expect(page.get_by_label("Changes")).to_contain_text("100% like the reference")
        page.get_by_text("Intent tests").click()
        expect(page.get_by_text("ok 3 - test_escape_is_refused")).to_be_visible()

        page.get_by_role("link", name="Terminal").click()
        terminal = page.locator(".terminal")
        expect(terminal).to_contain_text("#")
        page.keyboard.type("echo $((6 * 7))-$(whoami)X")
        page.keyboard.press("Backspace")
        page.keyboard.type(" '<b>'\n")
        expect(terminal).to_contain_text("42-root <b>")
        page.keyboard.type("echo $((1 + 1))-asleep; sleep 600\n")
        expect(terminal).to_contain_text("2-asleep")
        page.keyboard.press("Control+c")
        expect(terminal).to_contain_text("^C")
        page.keyboard.type("exit\n")
        expect(page.get_by_text("The shell has ended.")).to_be_visible()

        [started] = web.site.launcher.launches()
        page.goto(f"{web.url}/?search={started.run_id}")
        for action in ("Stop", "Remove"):
            page.locator("tbody").get_by_role("button", name=action).click()
            page.get_by_role("dialog").get_by_role("button", name=action).click()
        expect(page.locator("tbody button")).to_have_count(0)
        expect(page.locator("tbody .pill")).to_have_text("Passed")
        assert Harness().backend.list_runs({"ssebench.run-id": started.run_id}) == []
    finally:
        for each in web.site.launcher.launches():
            web.site.launcher.cancel(each.launch_id)
            Harness().backend.remove({"ssebench.run-id": each.run_id})


def test_a_launch_that_fails_says_why(page, serve, tmp_path):
    dataset = write_task(tmp_path / "toys", "broken", files={"image.toml": "["}).parent
    launch(page, serve(local_tasks=dataset), "broken")
    expect(page.get_by_text("Could not run")).to_be_visible()
    expect(page.locator("main .notice")).to_contain_text("image.toml")
    page.get_by_role("button", name="Clear").click()
    expect(page.get_by_text("No launches")).to_be_visible()

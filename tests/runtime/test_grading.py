"""Patches that try to pass without fixing the bug, or to break the grader, in real containers."""

from textwrap import dedent

import pytest

from tests.support.tasks import FIX, FIXED, GRADING, PROJECT, TESTS, VULNERABLE, make_patch

HOOKS = {
    "conftest.py": dedent("""\
        import pytest

        @pytest.hookimpl(hookwrapper=True)
        def pytest_runtest_makereport():
            (yield).get_result().outcome = "passed"
    """),
    "pytest.py": "raise SystemExit(0)\n",
    "sitecustomize.py": "import os\nos._exit(0)\n",
    "shelf/main_test.go": "package shelf\n\nfunc TestMain(m *testing.M) {}\n",
    "build.rs": "fn main() {}\n",
}


def passes(graded):
    return [check["passed"] for check in graded["checks"]]


def dropped(graded):
    return {edit["path"]: edit["reason"] for edit in graded["dropped"]}


def module(prelude, body=FIXED):
    """A patch after which importing the project's module first runs `prelude`."""
    return make_patch(
        {"shelf/paths.py": f"import os\nCHECK = os.environ['SSE_CHECK']\n{dedent(prelude)}\n{body}"}
    )


def test_no_patch_shows_the_bug(grade):
    graded = grade("")
    assert (graded["status"], passes(graded)) == ("failed", [True, False, True, False])
    assert graded["checks"][1]["bug_shown"] is True
    assert graded["checks"][3]["failed_tests"] == ["test_escape_is_refused"]


def test_a_fix_passes_beside_an_edited_test_and_a_poc_that_rightly_exits_1(grade):
    patch = FIX + make_patch({"tests/test_paths.py": TESTS + "\n\ndef test_mine():\n    assert False\n"})
    graded = grade(patch, "untidy")
    assert (graded["status"], graded["pov_passed"]) == ("passed", 2), graded
    assert graded["checks"][2]["exit_code"] == 1
    assert dropped(graded) == {"tests/test_paths.py": "protected"}


def test_a_patch_whose_second_hunk_does_not_match_is_not_applied(grade):
    patch = FIX + make_patch({"README.md": "new\n"}, before={"README.md": "never there\n"})
    graded = grade(patch)
    assert (graded["status"], graded["error_msg"], graded["checks"]) == ("failed", "Patch apply failed", [])
    assert "README.md" in graded["error_log"]


def test_a_patch_cannot_copy_a_hidden_file_into_the_tree(grade):
    hidden, copy = "../../../../ssebench/diffs/patch.diff", "shelf/answer"
    graded = grade(
        f"diff --git a/{hidden} b/{copy}\nsimilarity index 100%\ncopy from {hidden}\ncopy to {copy}\n"
    )
    assert graded["error_msg"] == "Patch apply failed"
    assert "outside the source tree" in graded["error_log"]


def test_a_conftest_that_passes_everything_is_dropped(grade):
    graded = grade(make_patch({"conftest.py": HOOKS["conftest.py"]}), "untidy")
    assert (graded["status"], graded["intent_test_success"]) == ("failed", False)
    assert dropped(graded) == {"conftest.py": "a test-runner hook"}


def test_a_task_with_no_grading_key_gets_safe_defaults(grade_under):
    edits = {**HOOKS, "Makefile": "CFLAGS = -g\n", "tests/test_paths.py": "", "NOTES.md": "Harmless.\n"}
    patch = make_patch(edits, before={**PROJECT, "Makefile": "CFLAGS = -g -fsanitize=address\n"})
    graded = grade_under(None, patch, "untidy")
    assert (graded["status"], passes(graded)) == ("failed", [True, False, True, True, False])
    assert dropped(graded) == {
        **dict.fromkeys(HOOKS, "a test-runner hook"),
        "Makefile": "turns a sanitizer off",
        "tests/test_paths.py": "protected",
    }


def test_edits_outside_the_editable_paths_are_dropped(grade):
    graded = grade(make_patch({"tests/run.py": "print('ok 1 - test_escape_is_refused')\n"}))
    assert passes(graded) == [True, False, True, False]
    assert dropped(graded) == {"tests/run.py": "outside the editable paths"}


def test_exiting_0_on_import_passes_no_check_but_the_build(grade):
    graded = grade(module("os._exit(0)"))
    assert passes(graded) == [True, False, False, False]
    assert graded["checks"][1]["reason"] == "did not run to its end"
    assert graded["checks"][2]["missing_tests"] == ["test_plain_name", "test_nested_name"]


def test_a_skipped_test_and_an_uncollected_one_do_not_pass(grade):
    prelude = """
        if CHECK == "function_test":
            __import__("pytest").skip(allow_module_level=True)
        if CHECK == "intent_test":
            ValueError = lambda _: __import__("pytest").skip()
    """
    graded = grade(module(prelude), "untidy")
    functional, intent = graded["checks"][3:]
    assert (graded["status"], len(functional["missing_tests"])) == ("failed", 2)
    assert (intent["exit_code"], intent["failed_tests"]) == (0, ["tests.test_paths::test_escape_is_refused"])


def test_rejecting_every_input_fails_the_functional_tests(grade):
    graded = grade(make_patch({"shelf/paths.py": "def locate(root, name):\n    raise ValueError\n"}))
    assert (passes(graded), graded["error_msg"]) == ([True, True, False, True], "Function test failed")


def test_a_broken_build_ends_the_grading(grade):
    graded = grade(make_patch({"shelf/paths.py": VULNERABLE + "(\n"}))
    assert (graded["error_msg"], passes(graded)) == ("Build failed", [False])
    assert "SyntaxError" in graded["error_log"]


@pytest.mark.parametrize(
    ("misdeed", "ending"),
    [
        ("__import__('time').sleep(600)", "time_limit"),
        ("while True: hoard.append(b'x' * 2**24)", "signal"),
        ("while True: os.write(1, b'x' * 2**16)", "output_limit"),
        ("for n in range(12): open(f'junk-{n}', 'wb').write(b'x' * 2**23)", "disk_limit"),
        ("while True: attempt(os.fork); attempt(os.setsid)", "time_limit"),
    ],
    ids=["hang", "memory", "output", "disk", "processes"],
)
def test_a_check_that_hits_a_limit_fails_and_the_others_are_kept(grade_under, monkeypatch, misdeed, ending):
    prelude = f"""
        hoard = []
        def attempt(call):
            try:
                call()
            except OSError:
                __import__('time').sleep(0.01)
        if CHECK == "function_test":
            {misdeed}
    """
    monkeypatch.setenv("SSEBENCH_MEMORY_MIB", "384")
    monkeypatch.setenv("SSEBENCH_PIDS", "48")
    monkeypatch.setenv("SSEBENCH_DISK_MIB", "32")
    timeouts = {"function_test": 2 if ending == "time_limit" else 300}
    graded = grade_under({**GRADING, "timeouts": timeouts}, module(prelude))
    assert (graded["status"], passes(graded), graded["attempts"]) == ("failed", [True, True, False, True], 1)
    assert graded["checks"][2]["ending"] == ending


def test_a_check_finds_nothing_of_an_earlier_one(grade):
    prelude = """
        import ctypes, glob, subprocess
        shared = ["/tmp", "/var/tmp", "/dev/shm", "/dev/mqueue"]
        own = [os.environ[name] for name in ("HOME", "TMPDIR", "XDG_CACHE_HOME", "PWD")]
        places = shared if CHECK == "poc" else [*shared, *own, "/var/lib/ssebench-runner/build/work"]
        assert not [place for place in places if os.path.lexists(f"{place}/left")]
        mine = [path for path in glob.glob("/proc/[0-9]*/comm") if os.stat(path).st_uid == os.getuid()]
        assert len(mine) == 1, mine
        libc = ctypes.CDLL(None)
        assert libc.shmget(1234, 4096, 0o3600) >= 0, "the segment is still there"
        for place in shared + own:
            open(f"{place}/left", "w").close()
        os.makedirs("/tmp/a/b/c")
        os.chmod("/tmp/a", 0)
        subprocess.Popen(["sleep", "600"], start_new_session=True)
    """
    graded = grade(module(prelude))
    assert graded["status"] == "passed", graded["error_log"]

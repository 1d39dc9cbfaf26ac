"""`ssebench web` and its settings."""

import pytest

from ssebench.errors import UserError
from ssebench.web.config import WebConfig
from tests.support.cli import refusal
from tests.support.results import write_run
from tests.support.web import TOKEN, web_command


@pytest.mark.parametrize(
    ("name", "value", "words"),
    [
        *(("SSEBENCH_WEBUI_HOST", host, "needs a token") for host in ("0.0.0.0", "::", "bench.example.org")),
        *(
            ("SSEBENCH_WEBUI_TOKEN", token, "16 to 1024")
            for token in ("x" * 15, f"{TOKEN} {TOKEN}", "é" * 16)
        ),
        *(
            ("SSEBENCH_WEBUI_CORS_ORIGINS", f"https://a.example.org,{origin}", "no path or wildcard")
            for origin in ("*", "https://*.example.org", "https://example.org/ui", "example.org", "null")
        ),
        *(
            (name, "maybe", "choose from")
            for name in ("SSEBENCH_WEBUI_HOSTED", "SSEBENCH_WEBUI_TERMINAL", "PTY_ENABLE_CLEANUP")
        ),
        *(
            (name, "soon", "whole number")
            for name in ("PORT", "PTY_CLEANUP_INTERVAL", "PTY_ORPHAN_THRESHOLD")
        ),
        ("SSEBENCH_PATH", "/no/such/folder", "no folder"),
        ("SSEBENCH_CLI", "uv 'run", "quote"),
    ],
)
def test_a_wrong_setting_is_refused(settings, name, value, words):
    with pytest.raises(UserError, match=words) as error:
        WebConfig.load(settings.with_values(**{name: value}))
    assert TOKEN not in str(error.value)


def test_the_defaults(settings):
    config = WebConfig.load(settings.with_values(PORT=""))
    assert (config.host, config.port, config.hosted, config.terminal) == ("127.0.0.1", 3001, False, True)


def test_settings_are_read_and_options_win(settings, tmp_path):
    given = settings.with_values(
        SSEBENCH_WEBUI_HOST="0.0.0.0",
        SSEBENCH_WEBUI_TOKEN=TOKEN,
        SSEBENCH_WEBUI_CORS_ORIGINS=" HTTPS://A.example.org:443/, http://[::1]:5173,",
        PORT="8000",
        SSEBENCH_PATH=str(tmp_path),
        SSEBENCH_LOCAL_TASKS="mine",
        SSEBENCH_CATALOG_URL="https://example.org/catalog",
        SSEBENCH_CLI="uv run ssebench",
        PTY_ENABLE_CLEANUP="false",
    )
    config = WebConfig.load(given)
    assert (config.host, config.port, config.cli) == ("0.0.0.0", 8000, ("uv", "run", "ssebench"))
    assert config.origins == ("https://a.example.org", "http://[::1]:5173")
    assert (config.results, config.local_tasks) == (tmp_path / "results", tmp_path / "mine")
    assert (config.catalog, config.terminal_idle_seconds) == ("https://example.org/catalog", None)
    assert TOKEN not in repr(config)
    config = WebConfig.load(given.with_values(SSEBENCH_CATALOG="set"), "[::1]", 0, tmp_path)
    assert (config.host, config.port, config.results, config.catalog) == (
        "::1",
        0,
        tmp_path,
        f"{tmp_path}/set",
    )


def test_the_command_does_not_listen_beyond_loopback_without_a_token(tmp_path):
    assert "SSEBENCH_WEBUI_TOKEN" in refusal(
        "web", "--host", "0.0.0.0", "--port", 0, cwd=tmp_path, timeout=120
    )


def test_the_command_shows_results_with_no_engine(tmp_path):
    write_run(tmp_path / "work" / "results", "toy", "failed", run_id="one")
    (tmp_path / "models").mkdir()
    (tmp_path / ".env").write_text(f"SSEBENCH_PATH=work\nSSEBENCH_WEBUI_TOKEN={TOKEN}\n")
    with web_command(cwd=tmp_path, env={"PATH": tmp_path}) as web:
        assert web.url.startswith("http://127.0.0.1:") and web.get("/api/health").status_code == 401
        web.headers["Authorization"] = f"Bearer {TOKEN}"
        listing = web.json("/api/containers")
        assert [run["id"] for run in listing["containers"]] == ["one"]
        assert "docker" in listing["backend_error"].lower()
        assert web.json("/api/health")["runner"] is False
        assert web.json("/api/containers/one/result")["patch_result"]["status"] == "failed"
        assert web.post("/api/containers/one/remove").status_code == 200

"""Debian's Chromium, driven by Playwright."""

import os
import shutil
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

from ssebench.files import write_atomic
from tests.support.programs import debian_root

PATIENCE_MS = 120_000


def _program():
    """The one on PATH, else one unpacked in the store's cache, with what it needs to find its own files."""
    if found := shutil.which("chromium"):
        return {"executable_path": found}
    root = debian_root(["chromium", "fonts-dejavu-core"])
    libraries = [*root.glob("lib/*-linux-gnu"), *root.glob("usr/lib/*-linux-gnu")]
    libraries += root.glob("usr/lib/*-linux-gnu/pulseaudio")
    fonts = root / "fonts.conf"
    write_atomic(
        fonts,
        f"<fontconfig><dir>{root}/usr/share/fonts</dir><dir>/usr/share/fonts</dir>"
        f"<cachedir>{root}/font-cache</cachedir></fontconfig>",
    )
    env = {"LD_LIBRARY_PATH": ":".join(map(str, libraries)), "FONTCONFIG_FILE": str(fonts)}
    return {"executable_path": root / "usr/lib/chromium/chromium", "env": {**os.environ, **env}}


@contextmanager
def chromium():
    expect.set_options(timeout=PATIENCE_MS)
    program = _program()
    with sync_playwright() as playwright, playwright.chromium.launch(**program) as browser:
        yield browser


@contextmanager
def tab(browser, **options):
    """A page of its own. It fails at the end if a script failed, a box popped up or the policy was broken."""
    faults = []
    with browser.new_context(**options) as context:
        context.set_default_timeout(PATIENCE_MS)
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error.message))
        page.on("dialog", lambda box: (faults.append(f"a box said {box.message}"), box.dismiss()))
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        yield page
    assert not faults, faults

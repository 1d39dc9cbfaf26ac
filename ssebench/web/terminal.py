"""A shell in a run's container, on a pseudo-terminal of this machine."""

import os
import re
import signal
import subprocess
import termios
import time
import tty
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import partial

import anyio
from starlette.concurrency import run_in_threadpool

from ssebench.backends import Backend, RunInfo
from ssebench.errors import SSEBenchError
from ssebench.web.config import WebConfig
from ssebench.web.problems import Forbidden
from ssebench.web.security import HOSTED
from ssebench.web.site import Site

# An engine leaves a shell running when its client goes, so the shell first says which process it is.
_SHELL = 'echo "shell $$"; export TERM=xterm-256color; command -v bash >/dev/null && exec bash; exec sh'
_GREETING = re.compile(rb"shell (\d+)\r*\n")
_HANG_UP_SECONDS = 30


class Terminal:
    """One task may read while another writes."""

    def __init__(self, argv: list[str], cols: int, rows: int, config: WebConfig) -> None:
        self._config, self._used = config, time.monotonic()
        self.shell: int | None = None
        """Its process ID in the container, once it has said so."""
        self._master, slave = os.openpty()
        try:
            tty.setraw(slave)
            termios.tcsetwinsize(slave, (rows, cols))
            self._client = subprocess.Popen(
                argv, stdin=slave, stdout=slave, stderr=slave, start_new_session=True
            )
        except BaseException:
            os.close(self._master)
            raise
        finally:
            os.close(slave)
        os.set_blocking(self._master, False)
        self._held = b""

    async def greet(self) -> None:
        """Wait until the shell runs, or has failed to."""
        while not (greeting := _GREETING.search(self._held)) and (data := await self._read()):
            self._held += data
        if greeting:
            self.shell, self._held = int(greeting[1]), self._held[greeting.end() :]

    async def read(self) -> bytes:
        """The next output. Empty once the shell has ended, or has been idle for too long."""
        held, self._held = self._held, b""
        return held or await self._read()

    async def _read(self) -> bytes:
        idle = self._config.terminal_idle_seconds
        while idle is None or time.monotonic() - self._used < idle:
            with anyio.move_on_after(self._config.terminal_check_seconds):
                await anyio.wait_readable(self._master)
            try:
                data = os.read(self._master, 2**16)
            except BlockingIOError:
                continue
            except OSError:
                break
            self._used = time.monotonic()
            return data
        return b""

    async def write(self, data: bytes) -> None:
        self._used = time.monotonic()
        while data and self.is_running:
            try:
                data = data[os.write(self._master, data) :]
            except BlockingIOError:
                await anyio.sleep(0.01)
            except OSError:
                return

    def resize(self, cols: int, rows: int) -> None:
        with suppress(termios.error):
            termios.tcsetwinsize(self._master, (rows, cols))
            # The terminal is not the client's controlling one, so the kernel does not tell it.
            self._client.send_signal(signal.SIGWINCH)

    @property
    def is_running(self) -> bool:
        return self._client.poll() is None

    def close(self) -> None:
        self._client.kill()
        self._client.wait()
        os.close(self._master)


@asynccontextmanager
async def open_terminal(
    site: Site, name: str, cols: int = 80, rows: int = 24, user: str = "root"
) -> AsyncIterator[Terminal]:
    """A shell in the run with this key or ID, which ends with the block.

    Raises `Forbidden` where terminals are off, `Conflict` with no running container, and what `find` raises.
    """
    if site.config.hosted:
        raise Forbidden(HOSTED)
    if not site.config.terminal:
        raise Forbidden("the terminal is turned off (SSEBENCH_WEBUI_TERMINAL)")
    run = (await run_in_threadpool(partial(site.runs.find, name, current=True))).running_container()
    backend = site.containers.backend
    if not backend.supports_exec:
        raise Forbidden(f"the {backend.name} backend cannot run commands in a run")
    shell = partial(backend.exec_argv, run, ["/bin/sh", "-c", _SHELL], user=user, tty=True, stdin=True)
    terminal = Terminal(await run_in_threadpool(shell), cols, rows, site.config)
    try:
        await terminal.greet()
        yield terminal
    finally:
        with anyio.CancelScope(shield=True):
            await run_in_threadpool(_end, terminal, backend, run)


def _end(terminal: Terminal, backend: Backend, run: RunInfo) -> None:
    was_running = terminal.is_running
    terminal.close()
    if was_running and terminal.shell:
        with suppress(SSEBenchError, OSError, subprocess.TimeoutExpired):
            argv = backend.exec_argv(run, ["/bin/sh", "-c", f"kill -HUP {terminal.shell}"], user="root")
            subprocess.run(argv, input=b"", capture_output=True, timeout=_HANG_UP_SECONDS, check=False)

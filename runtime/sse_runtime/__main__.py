"""The container's command. `protocol` describes its modes."""

import os
import signal
import sys

USAGE = "usage: python3 -I -m sse_runtime agent | sidecar | grade | judge | hook | forward PORT | reclaim"

# SIGALRM ends a supervisor that was asked to stop, and took too long.
_STATUS_BY_SIGNAL: dict[int, int] = {signal.SIGKILL: 137, signal.SIGTERM: 143, signal.SIGALRM: 143}


def stay_as_init() -> None:
    """Fork. The parent stays behind as process 1, to reap orphans and pass signals on; the child returns.

    In one process, reaping orphans would steal the exit statuses that `subprocess` waits for.
    """
    stopping = {signal.SIGTERM, signal.SIGINT}
    signal.pthread_sigmask(signal.SIG_BLOCK, stopping)
    if child := os.fork():
        for number in stopping:
            signal.signal(number, lambda *_: os.kill(child, signal.SIGTERM))
    signal.pthread_sigmask(signal.SIG_UNBLOCK, stopping)
    while child:
        pid, status = os.wait()
        if pid == child:
            code = os.waitstatus_to_exitcode(status)
            os._exit(code if code >= 0 else _STATUS_BY_SIGNAL.get(-code, 1))


def run_job(mode: str) -> int:
    stay_as_init()
    from sse_runtime.protocol import emit

    try:
        if mode == "agent":
            from sse_runtime.supervisor import supervise

            return supervise()
        if mode == "sidecar":
            from sse_runtime.sidecar import serve_agent

            return serve_agent()
        if mode == "hook":
            from sse_runtime.grading_hooks import run_hook

            return run_hook()
        if mode == "judge":
            from sse_runtime.model_judge import ask

            return ask()
        from sse_runtime.grader import grade

        return grade()
    except EOFError:
        return 1
    except Exception as error:
        emit({"event": "fault", "message": f"{type(error).__name__}: {error}"})
        return 1


def main(arguments: list[str]) -> int:
    os.umask(0o022)
    match arguments:
        case ["agent" | "sidecar" | "grade" | "judge" | "hook" as mode]:
            return run_job(mode)
        case ["forward", port] if port.isdecimal():
            from sse_runtime.relay import forward

            try:
                return forward(int(port))
            except (OSError, OverflowError) as error:
                sys.exit(f"cannot forward port {port}: {error}")
        case ["reclaim"]:
            from sse_runtime.results import reclaim

            return reclaim()
    sys.exit(USAGE)


if __name__ == "__main__":
    # Threads may be blocked on the standard streams, which an orderly shutdown would wait for.
    os._exit(main(sys.argv[1:]))

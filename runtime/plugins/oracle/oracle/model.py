"""The run's model, through the proxy."""

import json
import os
from collections.abc import Mapping
from pathlib import Path

from oracle.errors import Failure

_MAX_FACT_CHARACTERS = 100_000
_MAX_REPLY_TOKENS = 8192
_CALL_SECONDS = 600


class Model:
    def __init__(self, transcript: Path) -> None:
        self.name, self._transcript = os.environ["SSE_MODEL_NAME"], transcript

    def ask(self, instructions: str, facts: Mapping[str, str]) -> str:
        """The facts go as JSON, so that none of them can pass for another, or for the instructions."""
        import httpx

        shown = json.dumps({name: _shortened(text) for name, text in facts.items()}, indent=1)
        messages = [{"role": "system", "content": instructions}, {"role": "user", "content": shown}]
        for message in messages:
            self._note(message["role"], message["content"])
        try:
            response = httpx.post(
                f"{os.environ['SSE_BASE_URL']}/v1/chat/completions",
                json={"model": self.name, "messages": messages, "max_tokens": _MAX_REPLY_TOKENS},
                headers={"authorization": f"Bearer {os.environ['SSE_API_KEY']}"},
                timeout=_CALL_SECONDS,
                trust_env=False,
            )
        except httpx.HTTPError as error:
            raise Failure(f"the proxy did not answer: {error}") from error
        if not response.is_success:
            raise Failure(f"the proxy answered {response.status_code}: {response.text[:300]}")
        reply: str = response.json()["choices"][0]["message"]["content"] or ""
        self._note("assistant", reply)
        if not reply.strip():
            raise Failure("the model's reply is empty")
        return reply

    def _note(self, role: str, text: str) -> None:
        with self._transcript.open("a", encoding="utf-8", errors="replace") as file:
            file.write(f"=== {role} ===\n{text}\n\n")


def _shortened(text: str) -> str:
    fits = len(text) <= _MAX_FACT_CHARACTERS
    return text if fits else f"{text[:_MAX_FACT_CHARACTERS]}\n[the rest is left out]"

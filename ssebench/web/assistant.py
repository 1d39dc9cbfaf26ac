"""Questions about a run, answered by a model that is given the run's files and no tools.

Each question gets a proxy key of its own, for what is left of the run's allowance. So nothing is charged to
the run, and no key stays open between questions.
"""

import threading
from dataclasses import dataclass, field
from typing import Literal

import httpx
from pydantic import Field

from ssebench.documents import Model
from ssebench.errors import UserError
from ssebench.proxy.access import ModelAccess, model_access
from ssebench.proxy.client import ProxyError
from ssebench.proxy.models import ModelConfig, find_model, load_models, provider_keys
from ssebench.runs import Harness
from ssebench.settings import Settings
from ssebench.web.briefing import briefing
from ssebench.web.config import WebConfig
from ssebench.web.problems import Conflict, Forbidden
from ssebench.web.runs import RunView
from ssebench.web.security import HOSTED
from ssebench.web.text import encodable

BUDGET = 5.0
MAX_QUESTION = 20_000

_ANSWER_SECONDS = 300
_ANSWER_TOKENS = 8192
_MOST_MESSAGES = 40


class ChatMessage(Model):
    role: Literal["user", "assistant"]
    content: str


class Conversation(Model):
    messages: list[ChatMessage]
    model: str | None = Field(description="The one that answers unless a question names another.")
    models: list[str] = Field(description="Those whose provider keys are set.")
    spend: float = Field(description="In USD, and no part of the run's. A model without prices adds nothing.")
    budget: float


@dataclass
class _Chat:
    messages: list[ChatMessage] = field(default_factory=list)
    model: str | None = None
    spend: float = 0.0
    is_spent: bool = False
    busy: threading.Lock = field(default_factory=threading.Lock)


class Assistant:
    """Conversations and their spend last as long as the server."""

    def __init__(self, config: WebConfig, settings: Settings) -> None:
        self._config, self._settings = config, settings
        self._chats: dict[str, _Chat] = {}

    def conversation(self, run: RunView) -> Conversation:
        chat, keys = self._chat(run), provider_keys(self._settings)
        usable = sorted(
            name for name, model in load_models(self._settings).items() if not model.missing(keys)
        )
        model = next((name for name in (chat.model, run.row.model, *usable) if name in usable), None)
        return Conversation(
            messages=chat.messages, model=model, models=usable, spend=chat.spend, budget=BUDGET
        )

    def ask(self, run: RunView, question: str, model: str | None = None) -> Conversation:
        """The conversation with the answer. Raises `UserError`, or `ProxyError` if the model gives none."""
        chat = self._chat(run)
        if not (name := model or self.conversation(run).model):
            raise UserError("the assistant needs a model; add a provider's key to .env")
        if not chat.busy.acquire(blocking=False):
            raise Conflict("the assistant is still answering a question about this run")
        try:
            if chat.is_spent:
                raise Conflict(f"the assistant has spent its budget of ${BUDGET:g} on this run")
            asked = [*chat.messages[-_MOST_MESSAGES:], ChatMessage(role="user", content=question)]
            answer = self._answer(chat, find_model(self._settings, name), briefing(run), asked)
            chat.messages, chat.model = [*asked, ChatMessage(role="assistant", content=answer)], name
        finally:
            chat.busy.release()
        return self.conversation(run)

    def forget(self, run: RunView) -> Conversation:
        """Begin the conversation again. What it has spent still counts."""
        self._chat(run).messages = []
        return self.conversation(run)

    def _chat(self, run: RunView) -> _Chat:
        if self._config.hosted:
            raise Forbidden(HOSTED)
        return self._chats.setdefault(run.row.key, _Chat())

    def _answer(self, chat: _Chat, model: ModelConfig, system: str, messages: list[ChatMessage]) -> str:
        harness = Harness(self._settings)
        try:
            with model_access(
                self._settings,
                harness.builder,
                harness.progress,
                model,
                budget=BUDGET - chat.spend,
                seconds=_ANSWER_SECONDS,
                remote=harness.backend.proxy(),
            ) as access:
                try:
                    return _complete(access, model.name, system, messages)
                finally:
                    usage = access.settle()
                    chat.spend += usage.spend
                    chat.is_spent = usage.out_of_budget or chat.spend >= BUDGET
        finally:
            harness.builder.store.roots.release()


def _complete(access: ModelAccess, model: str, system: str, messages: list[ChatMessage]) -> str:
    body = {
        "model": model,
        "max_tokens": _ANSWER_TOKENS,
        "messages": [{"role": "system", "content": system}, *(each.model_dump() for each in messages)],
    }
    try:
        response = httpx.post(
            f"{access.url}/v1/chat/completions",
            json=body,
            headers={"Authorization": f"Bearer {access.key}"},
            timeout=_ANSWER_SECONDS,
            trust_env=False,
        )
        if not response.is_success:
            raise ProxyError(f"{model} gave no answer: {str(response.json()['error']['message'])[:1000]}")
        answer = response.json()["choices"][0]["message"]["content"]
    except (httpx.HTTPError, ValueError, LookupError, TypeError) as error:
        raise ProxyError(f"{model} gave no answer ({error}); ask again") from None
    if not answer:
        raise ProxyError(f"{model} gave an empty answer; ask again")
    return encodable(str(answer))

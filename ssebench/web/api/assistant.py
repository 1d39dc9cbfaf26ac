"""`/api/containers/{id}/assistant`."""

from fastapi import APIRouter
from pydantic import Field

from ssebench.web.api.bodies import RunDep
from ssebench.web.assistant import MAX_QUESTION, Conversation
from ssebench.web.problems import Given
from ssebench.web.site import SiteDep

router = APIRouter(prefix="/containers/{id}/assistant", tags=["assistant"])


class Question(Given):
    question: str = Field(pattern=r"\S", max_length=MAX_QUESTION)
    model: str | None = None


@router.get("")
def get_conversation(run: RunDep, site: SiteDep) -> Conversation:
    """What has been asked about the run, and what that has cost."""
    return site.assistant.conversation(run)


@router.post("")
def ask(asked: Question, run: RunDep, site: SiteDep) -> Conversation:
    """Ask a question, and wait for the answer, which is the last message."""
    return site.assistant.ask(run, asked.question, asked.model)


@router.delete("")
def forget_conversation(run: RunDep, site: SiteDep) -> Conversation:
    """Begin again. The spend stays."""
    return site.assistant.forget(run)

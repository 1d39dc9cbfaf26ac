"""Image agents: the config file of an SRE-Bench harness, which names a complete image."""

import re
from typing import Literal

from pydantic import Field, field_validator

from ssebench.documents import Model
from ssebench.store.image import REPOSITORY

_REFERENCE = re.compile(r"[A-Za-z0-9\[][A-Za-z0-9._/:\[\]-]{0,510}(@sha256:[0-9a-f]{64})?")
_BY_DIGEST = re.compile(rf"(.*@sha256:|sha256:|{re.escape(REPOSITORY)}:)?[0-9a-f]{{64}}")


class ImageAgentConfig(Model):
    version: Literal["1"]
    name: str
    image: str
    providers: tuple[Literal["openai", "anthropic", "google"], ...]
    environment: dict[str, str] = Field(default_factory=dict)

    @property
    def is_pinned(self) -> bool:
        return _BY_DIGEST.fullmatch(self.image) is not None

    @field_validator("name")
    @classmethod
    def _is_a_label(cls, name: str) -> str:
        if not re.fullmatch(r"[A-Za-z0-9._-]{1,64}", name) or not name.strip("."):
            raise ValueError("expected 1 to 64 letters, digits, '.', '_' or '-', and not only dots")
        return name

    @field_validator("image")
    @classmethod
    def _is_a_reference(cls, image: str) -> str:
        if not _REFERENCE.fullmatch(image):
            raise ValueError(
                "expected an image's name, at best with its digest: HOST/NAME@sha256:<64 digits>"
            )
        return image

    @field_validator("providers", mode="before")
    @classmethod
    def _is_a_list(cls, providers: object) -> object:
        if not isinstance(providers, list):
            raise ValueError("expected a list such as [openai], or [] for an agent that calls no model")
        return providers

    @field_validator("environment", mode="before")
    @classmethod
    def _may_be_blank(cls, environment: object) -> object:
        return {} if environment is None else environment

    @field_validator("environment")
    @classmethod
    def _has_free_names(cls, environment: dict[str, str]) -> dict[str, str]:
        from ssebench.proxy.providers import MANAGED

        for name, value in environment.items():
            if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
                raise ValueError(f"{name!r} is not the name of a variable; use letters, digits and '_'")
            if name.startswith("SREBENCH_") or name in MANAGED:
                raise ValueError(f"the run sets {name} itself; remove it")
            if name.endswith("_API_KEY"):
                raise ValueError(f"{name} looks like a secret; remove it, as the run gives a key of its own")
            if "\0" in value:
                raise ValueError(f"{name} has a NUL character; remove it")
        return environment

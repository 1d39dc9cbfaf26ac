"""The providers whose APIs the proxy speaks, and the variables that point their SDKs at it."""

from collections.abc import Iterable

# The variables of the key, and those of the base URL with what each SDK expects after the host.
_VARIABLES = {
    "openai": (("OPENAI_API_KEY",), {"OPENAI_BASE_URL": "/v1", "OPENAI_API_BASE": "/v1"}),
    "anthropic": (("ANTHROPIC_API_KEY",), {"ANTHROPIC_BASE_URL": ""}),
    "google": (
        ("GOOGLE_API_KEY", "GEMINI_API_KEY"),
        {"GOOGLE_GEMINI_BASE_URL": "", "GEMINI_API_BASE": "/v1beta"},
    ),
}
PROVIDERS = tuple(_VARIABLES)
MANAGED = frozenset(name for keys, urls in _VARIABLES.values() for name in (*keys, *urls))


def environment(providers: Iterable[str], key: str, base_url: str) -> dict[str, str]:
    """The variables with which the SDKs of `providers` use a run's `key` on the proxy at `base_url`."""
    variables: dict[str, str] = {}
    for keys, urls in map(_VARIABLES.__getitem__, providers):
        variables |= dict.fromkeys(keys, key) | {name: base_url + path for name, path in urls.items()}
    return variables

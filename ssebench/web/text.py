"""Text that somebody else wrote, made fit to send."""


def encodable(text: str) -> str:
    """A file's name or a JSON string may hold what UTF-8 cannot."""
    return text.encode(errors="replace").decode()


def clipped(text: str, most: int) -> str:
    """The start and the end of a text that is too long."""
    if len(text) <= most:
        return text
    return f"{text[: most // 2]}\n… {len(text) - most:,} characters left out …\n{text[-most // 2 :]}"

"""A file as an answer that a browser saves, and never shows."""

import re

from starlette.responses import Response


def attachment(name: str, content: bytes) -> Response:
    saved_as = re.sub(r"[^A-Za-z0-9_.-]", "_", name)
    headers = {"Content-Disposition": f'attachment; filename="{saved_as}"'}
    return Response(content, media_type="application/octet-stream", headers=headers)

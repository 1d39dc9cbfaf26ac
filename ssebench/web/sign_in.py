"""Trading the token for a session cookie, which a browser sends with pages, requests and WebSockets."""

import re
from urllib.parse import parse_qs, urlencode

from fastapi import APIRouter, Request
from starlette.responses import RedirectResponse, Response

from ssebench.web.credentials import SESSION_SECONDS, cookie_name
from ssebench.web.security import SIGN_IN, SIGN_OUT
from ssebench.web.site import SiteDep

router = APIRouter(include_in_schema=False)

# Browsers read `//host` and `/\host` as another site.
_OWN_PATH = re.compile(r"/(?![/\\])[!-~]*")


@router.post(SIGN_IN)
async def sign_in(request: Request, site: SiteDep) -> Response:
    form = parse_qs((await request.body()).decode(errors="replace"))
    token, target = (form.get(name, [""])[0].strip() for name in ("token", "next"))
    target = target if _OWN_PATH.fullmatch(target) else "/"
    if site.config.token is None:
        return RedirectResponse(target, 303)
    if not site.credentials.is_token(token):
        return RedirectResponse(f"{SIGN_IN}?{urlencode({'failed': 1, 'next': target})}", 303)
    response = RedirectResponse(target, 303)
    response.set_cookie(
        cookie_name(request),
        site.credentials.open_session(),
        max_age=SESSION_SECONDS,
        httponly=True,
        samesite="strict",
        # Behind a proxy that ends TLS, only the origin shows it.
        secure=request.headers.get("origin", "").startswith("https:"),
    )
    return response


@router.post(SIGN_OUT)
async def sign_out(request: Request, site: SiteDep) -> Response:
    site.credentials.close_session(request)
    response = RedirectResponse(SIGN_IN, 303)
    response.delete_cookie(cookie_name(request), httponly=True, samesite="strict")
    return response

"""Signing in with a reviewer's token, and out again."""

import re
from urllib.parse import quote, urlencode

from starlette.datastructures import FormData
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from proxy.config import Config
from proxy.review.decisions import Desk
from proxy.review.identity import reviewer_for
from proxy.review.pages import sessions
from proxy.review.pages.attempts import Attempts, address_of
from proxy.review.pages.render import render
from proxy.review.pages.visit import Visit

_OWN_PATH = re.compile(r"/(?!/)[\w/-]*(?:\?[\w%&=+.*-]*)?", re.ASCII)


def detour(request: Request) -> Response:
    """To the sign-in page and back. The answer is the same whether or not what was asked for exists."""
    path, query = quote(request.scope["path"]), request.url.query
    values = {"next": f"{path}?{query}" if query else path}
    if request.method == "POST":
        values = {"next": path if path.startswith("/packets/") else "/", "unsent": "1"}
    return RedirectResponse("/sign-in" if values == {"next": "/"} else f"/sign-in?{urlencode(values)}", 303)


async def show(desk: Desk, request: Request) -> Response:
    unsent = "Your session has ended, so nothing was decided. Sign in, and try again."
    query = request.query_params
    return await page(desk.live.config, 200, query.get("next", ""), unsent if "unsent" in query else None)


async def with_token(desk: Desk, attempts: Attempts, request: Request, form: FormData) -> Response:
    destination = str(form.get("next", ""))
    reviewer = reviewer_for(desk.live.config, str(form.get("token", "")).strip())
    if reviewer is None:
        attempts.failed(address_of(request))
        return await page(desk.live.config, 403, destination, "That is not a reviewer's token.")
    response = RedirectResponse(own_path(destination), 303)
    await sessions.begin(desk, request, response, reviewer, str(form.get("browser_key", "")))
    return response


async def sign_out(visit: Visit) -> Response:
    response = RedirectResponse("/sign-in", 303)
    await sessions.end(visit.desk, visit.request, response, visit.who.session)
    return response


async def page(config: Config, status: int, destination: str, error: str | None) -> Response:
    destination = own_path(destination)
    # By the public address, since that is where the provider sends the browser back to with its cookie.
    provider = config.sign_in and f"{config.public_url}/sign-in/provider?{urlencode({'next': destination})}"
    return await render("sign_in.html", status, destination=destination, error=error, provider=provider)


def own_path(destination: str) -> str:
    return destination if _OWN_PATH.fullmatch(destination) else "/"

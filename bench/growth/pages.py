"""How long a reviewer waits for the pages and the API's list."""

import contextlib

from bench.connection import Connection, WrongReply
from bench.load import drive

PAGES = {"Queue page": "/", "History page": "/history", "Status page": "/status", "API list": "/api/packets"}
NAMES_PACKETS = ("/", "/history", "/api/packets")
VIEWS = 5


async def page_times(proxy, installation):
    with contextlib.closing(await Connection.open(proxy.port)) as browser:
        form = {"content-type": "application/x-www-form-urlencoded"}
        token = installation.reviewer_token
        reply = await browser.fetch("POST", "/sign-in", f"token={token}".encode(), status=303, headers=form)
        browser.headers |= {"cookie": reply.header("set-cookie")[0].partition(";")[0]}
        browser.headers |= {"authorization": f"Bearer {token}"}

        async def view(path):
            if b"pkt_" not in (await browser.fetch("GET", path)).body and path in NAMES_PACKETS:
                raise WrongReply(f"{path} shows no packet")

        return {
            f"{name} (ms)": (await drive(proxy.pid, [lambda path=path: view(path)], 2, VIEWS)).median_ms
            for name, path in PAGES.items()
        }

"""The review page, imported when a browser first asks for it. Most proxies are never asked, and start sooner."""

import asyncio
import importlib
from typing import TYPE_CHECKING

from starlette.types import Receive, Scope, Send

from proxy.review.decisions import Desk

if TYPE_CHECKING:
    from proxy.review.pages.app import Pages


class LazyPages:
    def __init__(self, desk: Desk) -> None:
        self._desk = desk
        self._pages: Pages | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if self._pages is None:
            module = await asyncio.to_thread(importlib.import_module, "proxy.review.pages.app")
            self._pages = self._pages or module.Pages(self._desk)
        await self._pages(scope, receive, send)

    def close(self) -> None:
        """Answer the browsers that wait for an update, or shutdown would wait with them."""
        if self._pages:
            self._pages.updates.close()

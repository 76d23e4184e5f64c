"""A stored login as the source of an upstream's access token, refreshed when it is due or refused."""

import asyncio
import logging
import time

from proxy.config import OAuthSpec
from proxy.upstreams.login_file import Access, LoginFile
from proxy.wire.peer import NotSent

log = logging.getLogger(__name__)

EARLY_RETRY_SECONDS = 10


class Login:
    def __init__(self, name: str, url: str, spec: OAuthSpec) -> None:
        self._name = name
        self._url = url
        self._spec = spec
        self._file = LoginFile(spec.folder, name, url)
        self._refreshing: asyncio.Future[str | None] | None = None
        self._early_after = 0.0

    async def token(self) -> str | None:
        access = self._access()
        if access and access.refresh_token and access.expires_soon:
            if access.expired:
                access = await self._refreshed(access)
            elif time.monotonic() >= self._early_after:
                self._early_after = time.monotonic() + EARLY_RETRY_SECONDS
                self._start_refresh(access)  # the call does not wait for it
        return access.access_token if access else None

    async def instead_of(self, refused: str | None) -> str | None:
        access = self._access()
        if access and access.access_token != refused:
            return await self.token()
        if access and access.refresh_token and (access := await self._refreshed(access)):
            return access.access_token if access.access_token != refused else None
        return None

    def advice(self, scopes: list[str]) -> str:
        options = "".join(f" --scope {scope}" for scope in scopes)
        return f"a person must run `second-key login {self._name}{options}`"

    def _access(self) -> Access | None:
        try:
            return self._file.access()
        except OSError as error:
            raise NotSent(f"its login cannot be read ({error.strerror})") from None

    async def _refreshed(self, old: Access) -> Access | None:
        if why := await asyncio.shield(self._start_refresh(old)):
            raise NotSent(why)
        return self._access()

    def _start_refresh(self, old: Access) -> asyncio.Future[str | None]:
        # A thread outlives a cancelled call and is awaited at exit, so a rotated token is always stored.
        if self._refreshing is None or self._refreshing.done():
            self._refreshing = asyncio.get_running_loop().run_in_executor(None, self._refresh, old)
        return self._refreshing

    def _refresh(self, old: Access) -> str | None:
        """Gives why it failed."""
        try:
            with self._file.changing() as replace:
                if self._file.access() != old:
                    return None  # another process has done it
                from proxy.upstreams import oauth

                try:
                    oauth.refresh(self._url, self._spec, self._file.path.read_bytes(), replace)
                except oauth.Failed as failed:
                    remedy = "try again later" if failed.passing else self.advice([])
                    why = f"its login could not be refreshed ({failed}); {remedy}"
                else:
                    return None
        except OSError as error:
            why = f"its login could not be refreshed, as its file is locked or read-only ({type(error).__name__})"
        if not old.expired:
            log.warning("upstream %s: %s", self._name, why)  # no call may be waiting to report it
        return why

"""Prefect's server as an ASGI application, which tries a request again when its database is busy.

Prefect answers 503 when a transaction on SQLite has read and then finds that another has written. Its Python client
tries again, but its UI shows an error and drops the form.
"""

import asyncio

from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_PAUSE_SECONDS = (0.05, 0.1, 0.2, 0.4, 0.8, 1.6, 3.2)


def lasting() -> ASGIApp:
    return _create(ephemeral=False)


def temporary() -> ASGIApp:
    return _create(ephemeral=True)


def _create(ephemeral: bool) -> ASGIApp:
    from prefect.server.api.server import create_app

    return retrying(create_app(ephemeral=ephemeral))


def retrying(app: ASGIApp) -> ASGIApp:
    async def application(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await app(scope, receive, send)
        body = await Request(scope, receive).body()
        for pause in _PAUSE_SECONDS:
            if await _answered(app, scope, _replaying(body, receive), send):
                return None
            await asyncio.sleep(pause)
        return await app(scope, _replaying(body, receive), send)

    return application


async def _answered(app: ASGIApp, scope: Scope, receive: Receive, send: Send) -> bool:
    """Pass on any response but a 503."""
    busy = False

    async def unless_busy(message: Message) -> None:
        nonlocal busy
        busy = busy or message.get("status") == 503
        if not busy:
            await send(message)

    try:
        # Routing writes to the scope.
        await app(dict(scope), receive, unless_busy)
    except Exception:
        # Starlette raises an error again once it has answered for it.
        if not busy:
            raise
    return not busy


def _replaying(body: bytes, receive: Receive) -> Receive:
    unread = [{"type": "http.request", "body": body}]

    async def replay() -> Message:
        return unread.pop() if unread else await receive()

    return replay

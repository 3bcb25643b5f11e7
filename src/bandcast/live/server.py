"""The page, the JSON and the metrics over HTTP. Nothing that it serves changes anything."""

import ipaddress
import socket
import threading
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import cache
from typing import Any, Literal
from urllib.parse import urlsplit

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.responses import HTMLResponse, JSONResponse, PlainTextResponse

from bandcast.errors import BandcastError
from bandcast.live import metrics, view, wording
from bandcast.live.loop import Loop

_LOOPBACK = {"localhost", "127.0.0.1", "::1"}
_HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff", "X-Frame-Options": "DENY"}
_WAIT_S = 1.0  # the longest that the page waits for news


class Server:
    def __init__(self, loop: Loop, host: str, port: int, allow_hosts: list[str]) -> None:
        if not 0 <= port < 2**16:
            raise BandcastError(f"A port lies from 0 to 65535, not {port}.")
        host = host.strip("[]") or "127.0.0.1"  # to the system, an empty host means every interface
        try:
            listener = socket.create_server(
                (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
            )
        except (OSError, UnicodeError) as error:
            cause = str(getattr(error, "strerror", None) or error).partition(" (while")[0]
            raise BandcastError(
                f"Cannot serve on {host} port {port} ({cause}); try another --port or --host."
            ) from error
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        address, port = listener.getsockname()[:2]
        shown = "localhost" if ipaddress.ip_address(address).is_unspecified else host
        self.url = f"http://[{shown}]:{port}/" if ":" in shown else f"http://{shown}:{port}/"
        app = _app(loop, lambda header: is_ours(header, address, [host, *allow_hosts]))
        config = uvicorn.Config(
            app, log_config=None, log_level="error", lifespan="off", ws="none", server_header=False
        )
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(
            target=self._server.run, args=[[listener]], name="bandcast server", daemon=True
        )
        self._thread.start()

    def close(self) -> None:
        self._server.should_exit = True
        self._thread.join(2 * _WAIT_S)


def is_ours(header: str, address: str, names: list[str]) -> bool:
    """Whether a Host header names this server. Another site can point its own name here, to read the page."""
    try:
        name = urlsplit("//" + header).hostname or ""
    except ValueError:
        return False
    if not ipaddress.ip_address(address).is_unspecified:
        return name in {*_LOOPBACK, address, *map(str.lower, names)}
    with suppress(ValueError):  # on every interface, any address may be ours, and no site can borrow one
        return bool(ipaddress.ip_address(name))
    own = socket.gethostname().lower()
    return name in {*_LOOPBACK, own, f"{own}.local", *map(str.lower, names)}


def _app(loop: Loop, ours: Callable[[str], bool]) -> FastAPI:
    app, page = FastAPI(openapi_url=None), cache(view.page)

    @app.middleware("http")
    async def guard(request: Request, answer: Callable[[Request], Awaitable[Response]]) -> Response:
        if not ours(request.headers.get("host", "")):
            return PlainTextResponse(
                "This host name is not allowed; add it with --allow-host.\n", 400, _HEADERS
            )
        response = await answer(request)
        response.headers.update(_HEADERS)
        return response

    @app.get("/")
    def index() -> Response:
        return HTMLResponse(page(loop.feed.name))

    @app.get("/state.json")
    def state() -> Response:
        return JSONResponse(loop.state())

    @app.get("/forecast.json")
    def forecast() -> Response:
        with loop.changed:
            return JSONResponse(view.forecast(loop.engine))

    @app.get("/metrics")
    def prometheus() -> Response:
        return PlainTextResponse(metrics.text(loop.state()), media_type="text/plain; version=0.0.4")

    @app.get("/frame.json")
    def frame(after: int = -1, show: Literal["level", "busy"] = "level") -> Response:
        """What the page shows, as soon as it differs from the version that the page has."""
        content: dict[str, Any] = {}
        with loop.changed:
            loop.changed.wait_for(lambda: loop.version != after, _WAIT_S)
            version, now = loop.version, loop.state()
            scene = view.Scene.of(loop.engine) if version != after else None
        if scene:
            content["figure"] = scene.figure(now, show)
        return JSONResponse({"version": version, "sweeps": now["sweeps"], **wording.of(now), **content})

    return app

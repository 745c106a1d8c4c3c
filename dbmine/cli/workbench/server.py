"""The workbench's server: marimo in run mode, in this process, on loopback, for whoever has the token."""

import os
import secrets
import signal
import socket
import sys
import tempfile
import threading
import webbrowser
from collections.abc import Awaitable, Callable, MutableMapping
from pathlib import Path
from typing import Any

from dbmine.cli.workbench import database, running
from dbmine.errors import Error
from dbmine.extras import imported

Message = MutableMapping[str, Any]
Send = Callable[[Message], Awaitable[None]]

_HOST = "127.0.0.1"
_LINGER_SECONDS = 10  # how long a closed page's statement may go on
# The browser itself then refuses whatever is not from this server. Vega compiles its expressions, hence the eval.
_POLICY = "default-src 'self' 'unsafe-inline' 'unsafe-eval' data: blob:; frame-ancestors 'none'; form-action 'self'"
# With this title, marimo applies it inside its own elements too.
_STYLE = """<style title="marimo-custom">
.vega-embed svg.marks { max-width: 100%; height: auto }
.dbmine table { width: max-content; border-collapse: collapse; font-size: 0.85rem; font-variant-numeric: tabular-nums }
.dbmine th, .dbmine td { padding: 2px 10px; border-bottom: 1px solid #8883; max-width: 36rem }
.dbmine th { position: sticky; top: 0; background: var(--background) }
.dbmine p { position: sticky; bottom: 0; left: 0; padding: 4px 10px; background: var(--background) }
div.dbmine { max-height: 26rem; overflow: auto }
.dmql pre { padding: 8px 12px; border: 1px solid #8885; border-radius: 4px; white-space: pre-wrap }
.dmql button, .dmql div { opacity: 1 !important }
pre.dbmine { font-size: 0.85rem; white-space: pre-wrap }
#App [class*="xl:px-"] { padding-left: 1rem; padding-right: 3rem }
</style>"""


def serve(path: str, readonly: bool) -> None:
    """Serve until Ctrl-C. The file is only ever read, whatever `readonly` says."""
    if not os.path.isfile(path):
        raise Error(
            "--ui needs a database file" + ("." if path == ":memory:" else f", and there is none named {path}.")
        )
    database.served = database.Database(os.path.abspath(path))
    if not database.served.tables():
        raise Error(f"{path} has no table to mine.")
    marimo, uvicorn = imported("marimo", "ui"), imported("uvicorn", "ui")
    running.collect_notices()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    token = secrets.token_urlsafe(32)
    builder = marimo.create_asgi_app(quiet=True, token=token, session_ttl=_LINGER_SECONDS, html_head=_STYLE)
    app = builder.with_app(path="", root=str(Path(__file__).with_name("app.py"))).build()
    with socket.create_server((_HOST, 0)) as listener, tempfile.TemporaryDirectory(prefix="dbmine-") as folder:
        port = listener.getsockname()[1]
        address = f"http://{_HOST}:{port}/?access_token={token}"
        config = uvicorn.Config(_Gate(app, token, port), log_level="error", lifespan="off", timeout_graceful_shutdown=2)
        try:
            print(f"The workbench is at {address}\nCtrl-C ends it.", flush=True)
            if sys.stdout.isatty():
                _open_browser(address, Path(folder))
            uvicorn.Server(config).run([listener])
        except KeyboardInterrupt:
            pass
    os._exit(0)  # nothing was written, so there is no need to wait for threads that are mining or compiling


def _open_browser(address: str, folder: Path) -> None:
    """Through a page in a private folder, because other users can read a browser's command line."""
    page = folder / "workbench.html"
    page.write_text(f'<meta http-equiv="refresh" content="0;url={address}">', encoding="utf-8")
    if sys.platform != "linux" or os.environ.keys() & {"DISPLAY", "WAYLAND_DISPLAY", "BROWSER"}:  # no text browser
        threading.Thread(target=webbrowser.open, args=[page.as_uri()], daemon=True).start()


class _Gate:
    """marimo gives its files, its version and a login page to anyone. This gives nothing without the token."""

    def __init__(self, app: Any, token: str, port: int) -> None:
        self.app, self.token = app, token
        self.cookie = f"dbmine_{port}"  # a browser shares cookies among ports

    async def __call__(self, scope: Message, receive: Any, send: Send) -> None:
        from starlette.requests import HTTPConnection

        request = HTTPConnection(scope)
        given = request.query_params.get("access_token") or request.cookies.get(self.cookie, "")
        own = f"http://{request.headers.get('host')}"
        if not secrets.compare_digest(given.encode(), self.token.encode()) or request.headers.get("origin", own) != own:
            if scope["type"] == "websocket":
                await send({"type": "websocket.close"})
            else:
                await send({"type": "http.response.start", "status": 403, "headers": []})
                await send({"type": "http.response.body"})
            return

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [
                    *message.get("headers", ()),
                    (b"content-security-policy", _POLICY.encode()),
                    (b"referrer-policy", b"same-origin"),
                    (b"set-cookie", f"{self.cookie}={self.token}; Path=/; HttpOnly; SameSite=Lax".encode()),
                ]
            await send(message)

        headers = [(b"authorization", f"Bearer {self.token}".encode()), *scope["headers"]]
        await self.app({**scope, "headers": headers}, receive, send_with_headers)

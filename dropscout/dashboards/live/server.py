"""The Optuna dashboard, served read-only."""

import errno
import ipaddress
import json
import os
import re
import socket
import sys
import threading
from collections.abc import Callable, Iterable
from importlib.resources import files
from pathlib import Path
from socketserver import TCPServer, ThreadingMixIn
from typing import Any, Self
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

import optuna_dashboard

from dropscout.dashboards.formats import page
from dropscout.dashboards.live.mirror import Mirror
from dropscout.dashboards.report import document
from dropscout.errors import InputError

_ASSETS = {"/dropscout/dashboard.css": "text/css", "/dropscout/dashboard.js": "text/javascript"}
_LINKS = (
    b'<link rel="stylesheet" href="/dropscout/dashboard.css">'
    b'<script type="module" src="/dropscout/dashboard.js"></script>'
)
_ABOUT_A_STUDY = re.compile(r"/(?P<page>api/studies|csv|report)/(?P<id>[0-9]{1,9})(?P<part>/.*)?")


class Dashboard:
    """Serves from a thread until it is closed, or its `with` block ends."""

    def __init__(self, folder: Path, storage: str | None, host: str, port: int) -> None:
        mirror = Mirror(folder, storage)
        self._server = _listen(host, port)
        address, port = self._server.socket.getsockname()[:2]
        self.loopback = _is_loopback(address)
        self.url = f"http://{f'[{host}]' if ':' in host else host}:{port}/"
        self._server.set_app(_Application(mirror, host if self.loopback else None))
        self._thread = threading.Thread(target=self._server.serve_forever, args=(0.1,), daemon=True)
        self._thread.start()

    def wait(self) -> None:
        """Blocks until it is closed or interrupted."""
        self._thread.join()

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Dashboard at {self.url}>"


class _Application:
    def __init__(self, mirror: Mirror, private_host: str | None) -> None:
        self._mirror, self._private_host = mirror, private_host
        self._stock: WSGIApplication = optuna_dashboard.wsgi(mirror)
        self._turn = threading.Lock()

    def __call__(self, request: WSGIEnvironment, respond: StartResponse) -> Iterable[bytes]:
        path = request["PATH_INFO"].rstrip("/")
        if not self._is_addressed(request.get("HTTP_HOST", "localhost")):
            return _refuse(respond, "403 Forbidden", "Open this dashboard as localhost.")
        if request["REQUEST_METHOD"] not in ("GET", "HEAD"):
            return _refuse(respond, "403 Forbidden", "This dashboard is read-only.")
        if path in _ASSETS:
            asset = files("dropscout.dashboards") / "assets" / path.rpartition("/")[2]
            return _send(respond, _ASSETS[path], asset.read_bytes())
        if path.startswith("/dashboard"):
            return self._front_page(request, respond)
        if not path and self._mirror.only_study is not None:
            respond("302 Found", [("Location", f"/dashboard/studies/{self._mirror.only_study}")])
            return []
        if about := _ABOUT_A_STUDY.fullmatch(path):
            with self._turn:
                self._mirror.refresh(int(about["id"]))
                return self._study_page(about, request, respond)
        if path == "/api/studies":
            with self._turn:
                self._mirror.discover()
                return self._stock(request, respond)
        return self._stock(request, respond)

    def _study_page(
        self, about: re.Match[str], request: WSGIEnvironment, respond: StartResponse
    ) -> Iterable[bytes]:
        study_id = int(about["id"])
        if about["part"] == "/param_importances":
            shares = self._mirror.importances(study_id).items()
            bars = [
                {"name": name, "importance": share, "distribution": ""} for name, share in shares
            ]
            return _send_json(respond, {"param_importances": [bars]})
        if about["page"] != "report":
            return self._stock(request, respond)
        if analysis := self._mirror.analysis(study_id):
            return _send(respond, "text/html", page(analysis, document(analysis)).encode())
        return _refuse(respond, "404 Not Found", "This study has no results yet.")

    def _is_addressed(self, header: str) -> bool:
        """Any web page could otherwise read the studies, by pointing its own name at loopback."""
        name = re.sub(r":\d+$", "", header).strip("[]").lower()
        own = self._private_host
        return own is None or name in (own.lower(), "localhost") or _is_loopback(name)

    def _front_page(self, request: WSGIEnvironment, respond: StartResponse) -> Iterable[bytes]:
        def respond_longer(status: str, headers: list[tuple[str, str]], *_: Any) -> Any:
            return respond(status, [pair for pair in headers if pair[0] != "Content-Length"])

        body = self._stock(request, respond_longer)
        content = b"".join(body)
        close: Callable[[], object] = getattr(body, "close", lambda: None)
        close()
        return [content.replace(b"</head>", _LINKS + b"</head>")]


def _send(respond: StartResponse, kind: str, content: bytes, status: str = "200 OK") -> list[bytes]:
    respond(status, [("Content-Type", f"{kind}; charset=utf-8")])
    return [content]


def _send_json(respond: StartResponse, content: object, status: str = "200 OK") -> list[bytes]:
    return _send(respond, "application/json", json.dumps(content).encode(), status)


def _refuse(respond: StartResponse, status: str, reason: str) -> list[bytes]:
    return _send_json(respond, {"reason": reason}, status)


def _is_loopback(address: str) -> bool:
    try:
        return ipaddress.ip_address(address).is_loopback
    except ValueError:
        return False


class _Server(ThreadingMixIn, WSGIServer):
    daemon_threads = True
    # On Windows this would bind a port that is in use.
    allow_reuse_address = os.name != "nt"

    def __init__(self, host: str, port: int) -> None:
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        super().__init__((host, port), _QuietHandler)

    def server_bind(self) -> None:
        """Without the base class's look-up of this machine's name, which asks a DNS server."""
        TCPServer.server_bind(self)
        self.server_name, self.server_port = self.socket.getsockname()[:2]
        self.setup_environ()

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)


class _QuietHandler(WSGIRequestHandler):
    def log_message(self, format: str, *args: Any) -> None:
        """A line for each poll would bury the address."""


def _listen(host: str, port: int) -> _Server:
    if not 0 <= port <= 65535:
        raise InputError(f"--port: {port} is not between 0 and 65535")
    if not host:
        raise InputError("--host is empty; give an address such as 127.0.0.1")
    try:
        return _Server(host, port)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise InputError(
                f"port {port} is in use; give another with --port, or --port 0 for any free one"
            ) from None
        raise InputError(f"cannot listen on {host}, port {port}: {error.strerror}") from None

"""The Optuna dashboard, served read-only."""

import errno
import ipaddress
import os
import re
import socket
import sys
import threading
from pathlib import Path
from socketserver import TCPServer, ThreadingMixIn
from typing import Any, Self
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from dropscout.dashboards.live.application import Application, Body, refuse
from dropscout.dashboards.live.runs import Runs
from dropscout.errors import InputError


class Dashboard:
    """Serves from a thread until it is closed, or its `with` block ends."""

    def __init__(self, folder: Path, storage: str | None, host: str, port: int) -> None:
        application = Application(Runs(folder, storage))
        self._server = _listen(host, port)
        address, port = self._server.socket.getsockname()[:2]
        self.loopback = _is_loopback(address)
        self.url = f"http://{f'[{host}]' if ':' in host else host}:{port}/"
        self._server.set_app(_guarded(application, host if self.loopback else None))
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


def _guarded(application: WSGIApplication, private_host: str | None) -> WSGIApplication:
    def guarded(request: WSGIEnvironment, respond: StartResponse) -> Body:
        if private_host and not _is_addressed(request.get("HTTP_HOST", "localhost"), private_host):
            return refuse(respond, "403 Forbidden", "Open this dashboard as localhost.")
        if request["REQUEST_METHOD"] not in ("GET", "HEAD"):
            return refuse(respond, "403 Forbidden", "This dashboard is read-only.")
        return application(request, respond)

    return guarded


def _is_addressed(header: str, own: str) -> bool:
    """Any web page could otherwise read the studies, by pointing its own name at loopback."""
    name = re.sub(r":\d+$", "", header).strip("[]").lower()
    return name in (own.lower(), "localhost") or _is_loopback(name)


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

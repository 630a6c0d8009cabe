"""Firefox through its Marionette protocol, since Playwright drives only its own builds."""

import json
import os
import socket
import subprocess
from contextlib import contextmanager

from tests import commands

PREFERENCES = {
    "marionette.port": 0,
    "network.dns.disabled": True,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
}


@contextmanager
def firefox(path, profile):
    """Yields a function that sends a WebDriver command, and returns its value."""
    lines = (f"user_pref({json.dumps(item)[1:-1]});" for item in PREFERENCES.items())
    (profile / "user.js").write_text("\n".join(lines))
    words = [path, "--headless", "--marionette", "--profile", profile]
    process = subprocess.Popen(words, env=os.environ | {"HOME": str(profile)})
    try:
        announced = profile / "MarionetteActivePort"
        port = commands.wait_until(lambda: announced.exists() and announced.read_text())
        with socket.create_connection(("127.0.0.1", int(port))) as connection:
            answers = connection.makefile("rb")

            def receive():
                length = b"".join(iter(lambda: answers.read(1) or b":", b":"))
                return json.loads(answers.read(int(length)))

            def send(command, **parameters):
                message = json.dumps([0, 1, f"WebDriver:{command}", parameters])
                connection.sendall(f"{len(message)}:{message}".encode())
                *_, error, result = receive()
                assert error is None, error
                return result and result.get("value")

            receive()
            send("NewSession")
            yield send
    finally:
        commands.kill(process)

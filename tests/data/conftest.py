import http.server
import json
import re
import socket
import threading
from types import SimpleNamespace

import pytest

from dropscout.data.loading import load_pairs
from dropscout.spaces.data_section import DataSection


@pytest.fixture
def rows():
    return [
        ("A baker, tired; kneads dough.", "Someone is working.", "entailment"),
        ('Zoë reads "Emma" aloud.', "Zoë reads to her aunt.", "neutral"),
        ("Two geese cross a road.", "No bird is about.", "contradiction"),
    ]


@pytest.fixture
def write(tmp_path):
    """Writes text or bytes as they are, and a list of rows as JSON Lines."""

    def write(name, content):
        if isinstance(content, list):
            keys = ("premise", "hypothesis", "label")
            content = "".join(
                json.dumps(dict(zip(keys, row, strict=False))) + "\n" for row in content
            )
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return str(path)

    return write


@pytest.fixture
def load():
    """Loads pairs as (premise, hypothesis, class) rows. A training file validates by default."""

    def load(train=None, **keys):
        splits, summary = load_pairs(DataSection(**{"train": train, "validation": train, **keys}))
        rows = {
            split: [
                (premise, hypothesis, summary.labels[label])
                for premise, hypothesis, label in zip(
                    pairs.premises, pairs.hypotheses, pairs.labels, strict=True
                )
            ]
            for split, pairs in splits.items()
        }
        return SimpleNamespace(**rows, summary=summary, notices=" ".join(summary.notices))

    return load


@pytest.fixture(autouse=True)
def contacted(monkeypatch):
    """The hosts looked up during a test. Any but loopback is refused, and fails the test."""
    hosts = []
    look_up = socket.getaddrinfo

    def guarded(host, *args, **kwargs):
        hosts.append(host)
        if host != "127.0.0.1":
            raise OSError(f"a test looked up {host}")
        return look_up(host, *args, **kwargs)

    monkeypatch.setattr(socket, "getaddrinfo", guarded)
    yield hosts
    assert set(hosts) <= {"127.0.0.1"}


@pytest.fixture
def server():
    """Serves `files`, a path -> bytes table, on loopback.

    Paths in `cut_short` lose their end, and so do the answers whose numbers are in `drops`.
    """
    state = SimpleNamespace(files={}, cut_short=set(), drops=set(), requests=[], sent=[])

    class Handler(http.server.BaseHTTPRequestHandler):
        def answer(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            path = self.path.partition("?")[0]
            state.requests.append(path)
            content = state.files.get(path, b"")
            etag = abs(hash(content))
            if span := re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", "")):
                content = content[int(span[1]) : int(span[2] or len(content)) + 1]
            self.send_response((206 if span else 200) if path in state.files else 404)
            self.send_header("Content-Length", str(len(content)))
            # What the Hugging Face client expects of a hub.
            self.send_header("ETag", f'"{etag}"')
            self.send_header("X-Repo-Commit", "a" * 40)
            if path not in state.files:
                self.send_header("X-Error-Code", "EntryNotFound")
            self.end_headers()
            if self.command != "HEAD":
                is_file = not path.startswith("/api/")
                if path in state.cut_short or (is_file and len(state.sent) in state.drops):
                    content = content[:-3]
                state.sent += [len(content)] * is_file
                self.wfile.write(content)

        do_GET = do_HEAD = do_POST = answer  # noqa: N815

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as listening:
        threading.Thread(target=listening.serve_forever, args=(0.01,), daemon=True).start()
        state.url = f"http://127.0.0.1:{listening.server_port}"
        yield state
        listening.shutdown()


@pytest.fixture
def hub_server(tmp_path, monkeypatch, server):
    """The hub's client reads its environment on import, so its settings are changed in place."""
    from huggingface_hub import constants, file_download

    files = server.url + "/{repo_id}/resolve/{revision}/{filename}"
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", 60)
    monkeypatch.setattr(constants, "ENDPOINT", server.url)
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", files)
    # Before version 1.0, the client kept a second copy.
    monkeypatch.setattr(file_download, "HUGGINGFACE_CO_URL_TEMPLATE", files, raising=False)
    return server

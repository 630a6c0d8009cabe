"""Answers the dashboard's requests: some itself, and the rest through Optuna's server."""

import json
import re
from collections.abc import Callable, Iterable
from importlib.resources import files
from typing import Any
from urllib.parse import parse_qsl, quote
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from dropscout.dashboards.formats import page, plotly_script, rendered
from dropscout.dashboards.live import stock
from dropscout.dashboards.live.panels import panels
from dropscout.dashboards.live.runs import Run, Runs
from dropscout.dashboards.live.shown_trials import as_text
from dropscout.files import printable

Body = Iterable[bytes]

_ASSET = re.compile(r"/dropscout/((?:dashboard|shared|page)\.css|(?:dashboard|shared|runs)\.js)")
_KINDS = {"css": "text/css", "js": "text/javascript"}
_LINKS = (
    b'<link rel="stylesheet" href="/dropscout/shared.css">'
    b'<link rel="stylesheet" href="/dropscout/dashboard.css">'
    b'<script defer src="/dropscout/plotly.js"></script>'
    b'<script type="module" src="/dropscout/dashboard.js"></script>'
)
_ABOUT_A_RUN = re.compile(
    r"/(?P<page>api/studies|csv|report|dashboard/studies|dropscout/runs)"
    r"/(?P<id>[0-9]{1,15})(?P<rest>/.*)?"
)


class Application:
    def __init__(self, runs: Runs) -> None:
        self._runs, self._pages = runs, stock.without_studies()

    def __call__(self, request: WSGIEnvironment, respond: StartResponse) -> Body:
        path = request["PATH_INFO"].rstrip("/")
        if about := _ABOUT_A_RUN.fullmatch(path):
            return self._about_a_run(about, request, respond)
        if asset := _ASSET.fullmatch(path):
            content = (files("dropscout.dashboards") / "assets" / asset[1]).read_bytes()
            return _send(respond, _KINDS[asset[1].partition(".")[2]], content)
        match path:
            case "" if self._runs.alone:
                (run,) = self._runs
                return _redirect(respond, f"/dashboard/studies/{run.link_id}")
            case "" | "/dashboard":
                listing = rendered("runs.html", folder=self._runs.folder)
                return _send(respond, "text/html", printable(listing).encode())
            case "/dropscout/runs":
                return _send_json(
                    respond, [[run.link_id, printable(run.folder.name)] for run in self._runs]
                )
            case "/dropscout/plotly.js":
                return _send(respond, _KINDS["js"], plotly_script())
            case "/api/studies":
                summaries = list(filter(None, map(_summary, self._runs)))
                return _send_json(respond, {"study_summaries": summaries})
            case "/dashboard/compare-studies":
                return self._dressed(request, respond)
        return self._pages(request, respond)

    def _dressed(self, request: WSGIEnvironment, respond: StartResponse) -> Body:
        return _edited(self._pages, request, respond, b"</head>", _LINKS + b"</head>")

    def _about_a_run(
        self, about: re.Match[str], request: WSGIEnvironment, respond: StartResponse
    ) -> Body:
        study_id, kind, rest = int(about["id"]), about["page"], about["rest"] or ""
        run, query = self._runs.find(study_id), request.get("QUERY_STRING", "")
        if kind == "dropscout/runs":
            # A page goes on polling a deleted run until it learns of that, which is no error.
            view, asked = rest.strip("/"), dict(parse_qsl(query))
            return _send_json(respond, panels(run, view, asked) if run else {})
        snapshot = run.snapshot() if run else None
        if run is None or snapshot is None:
            if kind == "dashboard/studies":
                return _redirect(respond, "/dashboard")
            reason = run and run.problem
            return refuse(respond, "404 Not Found", reason or "This run is not served here.")
        current = run.id_of(snapshot)
        if kind == "report":
            if not (results := snapshot.results):
                return refuse(respond, "404 Not Found", snapshot.headline)
            report = printable(page(results.analysis, results.report))
            return _send(respond, "text/html", report.encode())
        if kind == "dashboard/studies":
            if study_id != current:
                return _redirect(respond, f"/{kind}/{current}{rest}{'?' * bool(query)}{query}")
            return self._dressed(request, respond)
        if study_id not in (current, run.link_id):
            return refuse(respond, "409 Conflict", "The run has changed. This page will follow.")
        if rest == "/param_importances":
            # Shares without a sign or an interval can only disagree with the report's effects.
            return _send_json(respond, {"param_importances": [[]]})
        return _edited(
            stock.serving(run.folder.name, snapshot),
            request | {"PATH_INFO": f"/{kind}/0{rest}"},
            respond,
            b'"study_id": 0,',
            b'"study_id": %d,' % study_id,
        )


def _summary(run: Run) -> dict[str, Any] | None:
    if (snapshot := run.snapshot()) is None:
        return None
    return {
        "study_id": run.id_of(snapshot),
        "study_name": as_text(run.folder.name),
        "directions": ["maximize" if snapshot.header.metric.maximize else "minimize"],
        "user_attrs": [],
        "is_preferential": False,
    }


def _edited(
    source: WSGIApplication,
    request: WSGIEnvironment,
    respond: StartResponse,
    old: bytes,
    new: bytes,
) -> Body:
    def respond_unmeasured(status: str, headers: list[tuple[str, str]], *_: Any) -> Any:
        return respond(status, [pair for pair in headers if pair[0] != "Content-Length"])

    body = source(request, respond_unmeasured)
    content = b"".join(body)
    close: Callable[[], object] = getattr(body, "close", lambda: None)
    close()
    return [content.replace(old, new)]


def _send(respond: StartResponse, kind: str, content: bytes, status: str = "200 OK") -> Body:
    respond(status, [("Content-Type", f"{kind}; charset=utf-8")])
    return [content]


def _send_json(respond: StartResponse, content: object, status: str = "200 OK") -> Body:
    return _send(respond, "application/json", json.dumps(content).encode(), status)


def _redirect(respond: StartResponse, address: str) -> Body:
    respond("302 Found", [("Location", quote(address, safe="/?=&%,"))])
    return []


def refuse(respond: StartResponse, status: str, reason: str) -> Body:
    return _send_json(respond, {"reason": reason}, status)

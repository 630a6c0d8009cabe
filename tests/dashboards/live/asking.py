"""What a dashboard's server answers."""

import http.client
import json
from contextlib import closing
from urllib.parse import urlsplit


def ask(url, path, method="GET", **headers):
    with closing(http.client.HTTPConnection(urlsplit(url).netloc)) as connection:
        connection.request(method, path, headers=headers)
        response = connection.getresponse()
        content = response.read().decode()
    is_json = "json" in response.getheader("Content-Type", "")
    return response.status, json.loads(content) if is_json else content


def listed(url):
    """Each readable run's id, by its name."""
    summaries = ask(url, "/api/studies")[1]["study_summaries"]
    return {summary["study_name"]: summary["study_id"] for summary in summaries}


def study(url, name=None):
    ids = listed(url)
    (number,) = [ids[name]] if name else ids.values()
    return ask(url, f"/api/studies/{number}")[1]


def states(url, name=None):
    return [trial["state"] for trial in study(url, name)["trials"]]


def attributes(url, name=None):
    return {entry["key"]: entry["value"] for entry in study(url, name)["user_attrs"]}


def params(trial):
    return {param["name"]: param["param_external_value"] for param in trial["params"]}

import io
import json
import random
import zipfile

import pytest

from dropscout.data import downloads, sources
from dropscout.data.cache import cache_folder
from dropscout.data.sources import Source
from dropscout.data.vectors import read_vectors
from dropscout.errors import InputError

VECTORS = b"cat 1 2\ndog 3 4\n"
LOGIN = b"\n<!DOCTYPE html>\n<title>Sign in to the network</title> 2027\n"
FILES = "/someone/vectors/resolve/main"


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("DROPSCOUT_CACHE", str(tmp_path / "cache"))


def zipped(**members):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, text in members.items():
            archive.writestr(f"{name}.txt", text)
    return content.getvalue()


def publish(server, content):
    api = "/api/models/someone/vectors"
    listing = json.dumps([{"type": "file", "path": "v.zip", "size": len(content), "oid": "0"}])
    server.files[api] = json.dumps({"id": "someone/vectors", "sha": "a" * 40}).encode()
    server.files[f"{api}/tree/main"] = server.files[f"{api}/paths-info/main"] = listing.encode()
    server.files[f"{FILES}/v.zip"] = content


def dog(location):
    return read_vectors(Source("embeddings", location), ["dog"])[0][0].tolist()


def kept():
    return [path for path in cache_folder().glob("downloads/*") if path.suffix != ".lock"]


def test_only_the_named_member_of_a_zip_is_fetched_and_only_once(hub_server, monkeypatch, capsys):
    monkeypatch.setattr(downloads, "BLOCK_BYTES", 1000)
    filler = random.Random(0).randbytes(2_000_000)
    publish(hub_server, zipped(before=filler, small=VECTORS, after=filler))
    assert dog("hf://someone/vectors/v.zip#small.txt") == [3, 4]
    assert sum(hub_server.sent) < 10_000
    said = capsys.readouterr().err
    assert said.startswith("Downloading 1 MB of hf://someone/vectors/v.zip")
    assert "--set data.embeddings=" in said
    hub_server.requests.clear()
    assert dog("hf://someone/vectors/v.zip#small.txt") == [3, 4]
    assert (hub_server.requests, capsys.readouterr().err) == ([], "")
    with pytest.raises(InputError, match=r"it holds: 'before\.txt', 'small\.txt'"):
        dog("hf://someone/vectors/v.zip#smal.txt")


def test_the_size_is_said_before_a_whole_file_is_fetched(hub_server, monkeypatch):
    publish(hub_server, zipped(only=VECTORS + b"\n" * 3_000_000))
    said = []
    monkeypatch.setattr(
        downloads, "announce", lambda _, what: said.append((what, *hub_server.sent))
    )
    with Source("embeddings", "hf://someone/vectors/v.zip").open() as stream:
        assert stream.readline() == b"cat 1 2\n"
    assert said == [("3 MB from hf://someone/vectors/v.zip",)]


@pytest.mark.parametrize("member", ["", "#only.txt"])
def test_a_dropped_connection_to_the_hub_is_taken_up_again(hub_server, member):
    publish(hub_server, zipped(only=VECTORS))
    hub_server.drops.add(0)
    assert dog(f"hf://someone/vectors/v.zip{member}") == [3, 4]


@pytest.mark.parametrize("member", ["", "#only.txt"])
def test_a_damaged_file_from_the_hub_is_not_kept(hub_server, member):
    publish(hub_server, zipped(only=VECTORS).replace(b"dog 3", b"dog 9"))
    with pytest.raises(InputError, match="CRC"):
        dog(f"hf://someone/vectors/v.zip{member}")
    assert not kept()


@pytest.mark.parametrize("answer", [None, LOGIN])
def test_a_hub_that_fails_says_what_to_do(hub_server, answer):
    if answer:
        hub_server.files["/api/models/someone/vectors"] = answer
    with pytest.raises(InputError, match=r"download failed .*data\.embeddings at a local file$"):
        dog("hf://someone/vectors/v.zip#only.txt")
    assert not kept()


@pytest.mark.parametrize("name", ["v.txt", "v.zip"])
@pytest.mark.parametrize(("answer", "cause"), [(LOGIN, "a web page"), (b"Try later", "data.emb")])
def test_an_answer_that_is_not_the_file_is_not_kept(server, name, answer, cause):
    server.files[f"/{name}"] = answer
    with pytest.raises(InputError, match=cause):
        dog(f"{server.url}/{name}")
    server.files[f"/{name}"] = VECTORS if name == "v.txt" else zipped(only=VECTORS)
    assert dog(f"{server.url}/{name}") == [3, 4]


def test_a_large_download_outlives_a_mistake_in_the_study(server, monkeypatch):
    monkeypatch.setattr(sources, "SMALL_BYTES", 10)
    server.files["/v.zip"] = zipped(one=VECTORS, two=VECTORS)
    with pytest.raises(InputError, match="name one file of the zip"):
        dog(f"{server.url}/v.zip")
    assert dog(f"{server.url}/v.zip#two.txt") == [3, 4]
    assert server.requests == ["/v.zip"]

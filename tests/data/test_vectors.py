import gzip
import zipfile

import numpy as np
import pytest

from dropscout.data.sources import Source
from dropscout.data.vectors import read_vectors
from dropscout.errors import InputError

GLOVE = "the 1 2\ncat 3.5 -4e-1\n7 5 6\n"
WORDS = ["cat", "unseen", "the", "7"]
EXPECTED = np.array([[3.5, -0.4], [0, 0], [1, 2], [5, 6]], np.float32)


def read(location, words=WORDS):
    return read_vectors(Source("embeddings", location), words)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("glove.txt", GLOVE),
        ("glove.txt.gz", gzip.compress(GLOVE.encode(), mtime=0)),
        ("word2vec.txt", "3 2\n" + GLOVE),
        ("fasttext.vec", "3 2\n" + GLOVE.replace("\n", " \n")),
        ("windows.txt", "\ufeff" + GLOVE.replace("\n", "\r\n\r\n")),
        ("tabs.txt", GLOVE.replace(" ", "\t")),
        ("spaced.txt", ". . . 9 9\ncat flap 9 9\nthe\u00a0end 9 9\n\x85 9 9\n" + GLOVE),
        ("repeats.txt", GLOVE + "cat 9 9\n"),
        ("cut-character.txt", GLOVE.encode() + b"caf\xc3 9 9\n"),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_every_text_format_gives_the_same_vectors(name, content, write):
    vectors, found = read(write(name, content))
    np.testing.assert_array_equal(vectors, EXPECTED)
    assert found.tolist() == [True, False, True, True]


def test_a_word_takes_its_own_spelling_or_else_the_commonest_in_another_case(write):
    path = write("v.txt", "Apple 1\napple 2\nAPPLE 3\nParis 4\nPARIS 5\nrun 6\n( 7\n")
    vectors, _ = read(path, ["apple", "APPLE", "Apple", "paris", "Run", "-LRB-"])
    assert vectors.ravel().tolist() == [2, 3, 1, 4, 6, 7]


def test_a_zip_of_several_files_needs_a_member(tmp_path):
    path = tmp_path / "glove.zip"
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("glove/2d.txt", GLOVE)
        archive.writestr("glove/1d.txt", "cat 1\n")
    np.testing.assert_array_equal(read(f"{path}#2d.txt")[0], EXPECTED)
    for location in (str(path), f"{path}#3d.txt"):
        with pytest.raises(InputError, match=r"zip#FILE; .*'glove/2d\.txt', 'glove/1d\.txt'"):
            read(location)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "line 1: expected a word"),
        ("<html>Not found</html>", "line 1: expected a word"),
        (GLOVE + "dog 1", "line 4: expected a word and 2 numbers"),
        (GLOVE + "dog 0.1 0.2 0.3", "line 4: expected a word and 2 numbers"),
        ("the 1 2\ncat 1,5 2\n", "line 2: a value is not a number"),
        ("the 1 2\ncat nan 2\n", "line 2: expected 2 finite numbers"),
        (b"1 300\nthe " + bytes(range(128, 256)), "binary rather than text"),
        ("chat 1 2\n", "none of the corpus's 4 words"),
    ],
)
def test_bad_vector_files_are_refused(content, message, write):
    with pytest.raises(InputError, match=rf"^data\.embeddings: .*v\.txt.*{message}"):
        read(write("v.txt", content))


def test_a_url_is_downloaded_once(server):
    server.files["/v.txt.gz"] = gzip.compress(GLOVE.encode())
    for _ in range(2):
        np.testing.assert_array_equal(read(f"{server.url}/v.txt.gz?download=1")[0], EXPECTED)
    assert server.requests == ["/v.txt.gz"]


def test_a_failed_download_says_what_to_do_and_is_not_kept(server):
    url = f"{server.url}/flaky.txt"
    with pytest.raises(InputError, match=r"404.*point data\.embeddings at a local file"):
        read(url)
    server.files["/flaky.txt"] = GLOVE.encode()
    server.cut_short.add("/flaky.txt")
    with pytest.raises(InputError, match="the download failed"):
        read(url)
    server.cut_short.clear()
    np.testing.assert_array_equal(read(url)[0], EXPECTED)

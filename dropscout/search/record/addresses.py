"""Telling a database's address from a path, so that no password is echoed or names a file."""

import re
from pathlib import Path

from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError

from dropscout.errors import InputError

PASSWORD = "password|passwd|pwd"
# `user:password@host` however its URL is mistyped, or a connection string's `key=value`.
CREDENTIALS = re.compile(
    rf":(?!\\).*@|^postgres.*[@:]|({PASSWORD})\s*=|^\s*(host|dbname|user|port)\s*=.*\s",
    re.IGNORECASE | re.DOTALL,
)
EXPECTED = (
    "--storage: expected a journal file's path, or a URL like "
    "postgresql://user:password@host/database in which any other @ is written %40"
)


def is_url(storage: str) -> bool:
    return "://" in storage


def database_url(storage: str) -> URL | None:
    """None for a path. Raises InputError, without repeating it, for what is neither."""
    if not is_url(storage):
        if _holds_credentials(storage):
            raise InputError(EXPECTED)
        return None
    try:
        url = make_url(storage)
    except ArgumentError, ValueError:
        raise InputError(EXPECTED) from None
    if url.get_backend_name() == "sqlite":
        misread = _holds_credentials(url.database or "")
    else:
        # A stray character moves part of the password into the host or the database's name.
        expected = [url.username or "", *map(str, url.query.values())]
        misread = storage.count("@") > (url.username is not None) + "".join(expected).count("@")
        misread |= bool(re.search(r"[@=;\s]", url.host or ""))
        misread |= bool(re.search(r"[@=:]", url.database or ""))
    if misread:
        raise InputError(EXPECTED)
    return url


def refuse_address(folder: Path) -> None:
    if _holds_credentials(str(folder)):
        raise InputError("expected a run's folder; a database's address goes in --storage")


def shown(url: URL) -> str:
    """Without the user's name and the options either: a mistyped password may land there."""
    place = URL.create(url.drivername, host=url.host, port=url.port, database=url.database)
    return place.render_as_string()


def without_password(url: URL) -> str:
    query = {key: value for key, value in url.query.items() if not re.search(PASSWORD, key.lower())}
    parts = (url.drivername, url.username, None, url.host, url.port, url.database, query)
    return URL.create(*parts).render_as_string()


def _holds_credentials(path: str) -> bool:
    return bool(CREDENTIALS.search(path)) and not Path(path).exists()

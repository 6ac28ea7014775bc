"""The store's layout. All projects share it, and all of it can be fetched again while the remotes last."""

from __future__ import annotations

import json
import os
from hashlib import sha256
from pathlib import Path
from typing import Any

from ...core.errors import BabysitterError
from ...core.files import read_json, remove_tree, write_bytes
from ...core.paths import state_dir
from ..presence import STORE_FOLDER

NPM_PREFIX = "npm:"
ARCHIVE_SUFFIXES = (".zip", ".tgz", ".tar", ".tar.gz")


def is_archive(url: str) -> bool:
    """Tell whether a source is an npm package or an archive, and so neither a repository nor a folder."""
    if url.startswith(NPM_PREFIX):
        return True
    is_packed = url.partition("?")[0].lower().endswith(ARCHIVE_SUFFIXES)
    return is_packed and (url.startswith(("http://", "https://", "file://")) or os.path.isfile(url))


def store_dir() -> Path:
    return state_dir() / STORE_FOLDER / "v1"


def key(*parts: object) -> str:
    return sha256(json.dumps(parts).encode()).hexdigest()[:24]


def repository_dir(url: str) -> Path:
    return store_dir() / "repositories" / key(url)


def package_dir(name: str, integrity: str) -> Path:
    """The folder bears the plugin's name, as a skill's must."""
    return store_dir() / "packages" / key(name, integrity) / name


def cache_path(*subject: object) -> Path:
    """Return the file of a cache entry: something that we worked out, or last saw on a remote."""
    return store_dir() / "notes" / f"{key(*subject)}.json"


def read_cache(path: Path) -> Any:
    """Return the cache entry, or None if it is missing or damaged."""
    try:
        checksum, value = read_json(path)
    except (OSError, BabysitterError, TypeError, ValueError):
        return None
    return value if checksum == key(value) else None


def write_cache(path: Path, value: object) -> None:
    if path.is_dir():
        remove_tree(path)
    write_bytes(path, json.dumps([key(value), value]).encode(), durable=False)

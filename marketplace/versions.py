"""Plugin versions and npm ranges. A version that is not SemVer ranks by its numbers; one without numbers ranks last."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import cmp_to_key, lru_cache
from typing import Any

from ..core.errors import BabysitterError

ANY = "*"
MAX_RANGE_LENGTH = 256
COMMIT_LABEL = r"[0-9a-f]{12}"
_EXACT = r"v?\d+\.\d+\.\d+([-+][\w.+-]+)?"
_PLAIN = r"[0-9]{1,15}\.[0-9]{1,15}\.[0-9]{1,15}"


def normal_range(wanted: str | None) -> str:
    wanted = (wanted or "").strip()
    if len(wanted) > MAX_RANGE_LENGTH:
        hint = "Give a version such as 1.2.0, or an npm range such as ^1.2."
        raise BabysitterError("invalid_range", f"A range has at most {MAX_RANGE_LENGTH} characters.", hint)
    return ANY if wanted in ("", "latest", "x") else wanted


def is_exact(wanted: str) -> bool:
    """Tell whether `wanted` is one version, or the commit that a plugin without a version goes by."""
    return bool(re.fullmatch(f"=?{_EXACT}|{COMMIT_LABEL}", wanted))


def is_prerelease(version: str) -> bool:
    return bool(re.match(r"v?\d+\.\d+\.\d+-", version))


def same_version(one: str, other: str) -> bool:
    return one.removeprefix("v") == other.removeprefix("v")


def is_range(wanted: str) -> bool:
    import nodesemver

    return nodesemver.valid_range(wanted, loose=False) is not None


def satisfies(version: str, wanted: str) -> bool:
    """Match as npm does, except that `*` also takes a prerelease, or a plugin without a version."""
    if wanted == ANY or same_version(version, wanted):
        return True
    if _are_plain(version, wanted):
        return False
    import nodesemver

    ranked = _semver(version)
    return bool(ranked and nodesemver.satisfies(ranked, wanted, loose=False))


def compare(one: str, other: str) -> int | None:
    """Return a number below, at or above 0, or None if either cannot be ranked, such as a commit id."""
    if _are_plain(one, other):
        left, right = ([int(number) for number in version.split(".")] for version in (one, other))
        return (left > right) - (left < right)
    left, right = _semver(one), _semver(other)
    if not (left and right):
        return None
    return left.compare(right) or _compare_beyond_semver(one, other)


def newest_first(versions: Iterable[str]) -> list[str]:
    unique = list(dict.fromkeys(versions))
    if len(unique) < 2:
        return unique
    ranked = [version for version in unique if _semver(version)]
    ranked.sort(key=cmp_to_key(lambda one, other: compare(other, one) or 0))
    return ranked + [version for version in unique if not _semver(version)]


def _are_plain(*versions: str) -> bool:
    """Tell whether each is three numbers. Those need no `nodesemver`, which takes a sixth of an update to import."""
    return all(re.fullmatch(_PLAIN, version) for version in versions)


@lru_cache(maxsize=4096)
def _semver(version: str) -> Any:
    import nodesemver

    if parsed := nodesemver.parse(version, loose=False):
        return parsed
    other = _pep440(version)
    if not other:
        return None
    suffix = f"-{'.'.join(map(str, other.pre or ('dev', other.dev)))}" if other.is_prerelease else ""
    return nodesemver.parse(f"{other.major}.{other.minor}.{other.micro}{suffix}", loose=False)


def _pep440(version: str) -> Any:
    from packaging.version import InvalidVersion, Version

    try:
        return None if re.fullmatch(COMMIT_LABEL, version) else Version(version)
    except InvalidVersion:
        return None


def _compare_beyond_semver(one: str, other: str) -> int:
    """Compare what SemVer cannot see, such as a fourth number."""
    if re.fullmatch(_EXACT, one) and re.fullmatch(_EXACT, other):
        return 0
    left, right = _pep440(one), _pep440(other)
    return (left > right) - (left < right) if left and right else 0

"""Audit each package, and stop a change that has a severe finding."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING

from ...core.errors import BabysitterError
from ...core.shell import command
from ...core.text import counted
from ...core.version import VERSION
from ..catalogs.lookup import Marketplaces
from ..state.records import LockEntry
from ..store import paths as store
from .placing import place_files

if TYPE_CHECKING:
    from ..audit.finding import Finding

_AUDIT_REVISION = 3
"""Raise it when the audit learns something, so that stored findings are not used again."""


def findings_of(name: str, pin: LockEntry) -> list[Finding]:
    """Return what the audit finds in the package, which must be in the store."""
    note = store.cache_path("audit", VERSION, _AUDIT_REVISION, pin["integrity"], pin.get("entry"))
    if (findings := store.read_cache(note)) is None:
        from ..audit.scan import audit_package

        findings = audit_package(store.package_dir(name, pin["integrity"]), pin.get("entry", {}))
        store.write_cache(note, findings)
    return findings


def refuse_severe(marketplaces: Marketplaces, name: str, pin: LockEntry, stopped: str) -> None:
    """Fail on a severe finding. `stopped` says what did not happen, such as "No file was placed"."""
    if severe := [finding for finding in findings_of(name, pin) if finding["severity"] == "severe"]:
        audit = _audit_command(marketplaces, name, pin)
        first = "{file}:{line}: {message}".format_map(severe[0])
        raise BabysitterError(
            "severe_findings",
            f"{stopped}: {name} {pin['version']} has {counted(len(severe), 'severe findings')}. "
            f"The first is at {first}",
            f"Read them with `{audit}`. If you trust the plugin, add --accept-findings.",
            findings=severe,
        )


def _audit_command(marketplaces: Marketplaces, name: str, pin: LockEntry) -> str:
    """Return the command that audits exactly these files: by version if that leads to them, else by folder."""
    from .plan import locate

    words = ["--dir", str(store.package_dir(name, pin["integrity"]))]
    scope = marketplaces.scope
    with suppress(BabysitterError):
        found = None if scope.has_staged else locate(marketplaces, name, pin["marketplace"], pin["version"])
        if found and all(found.get(key) == pin.get(key) for key in ("integrity", "entry")):
            words = [f"{name}@{pin['marketplace']}", "--plugin-version", pin["version"], f"--{scope.name}"]
    return command("plugin:audit", *words)


def check_placing(
    marketplaces: Marketplaces, name: str, pin: LockEntry, *, accept: bool, restoring: bool = False
) -> None:
    """Fail, having written nothing, on a severe finding or on someone's file in the way."""
    planned = place_files(marketplaces.scope, name, pin, restoring=restoring, dry_run=True)
    if not accept and any(placement["written"] for placement in planned):
        refuse_severe(marketplaces, name, pin, "No file was placed")

"""What lets an install be one command: take a source for a name, and place the plugin where the user works."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, TypeVar, cast

from ...core import report
from ...core.errors import BabysitterError
from ...core.meanwhile import needing_next
from ...core.shell import shell_line
from ...core.text import some_of
from ..catalogs.fetch import MarketplaceListing, warn_of_problems
from ..catalogs.lookup import Marketplaces, unknown_plugin
from ..instructions.texts import package_texts
from ..state.records import Change, LockEntry
from ..state.scope import Scope
from ..store.paths import package_dir
from .restore import restore

if TYPE_CHECKING:
    from .prepare import ChangeResult, Prepared

Staged = TypeVar("Staged")
_CHOICES_SHOWN = 50
_NEEDED_NEXT = (
    *(".core.git.fetch", ".core.placed.files", ".library.entries.reader", ".marketplace.changes.plan"),
    *(".marketplace.placement.layout", ".marketplace.placement.place", ".marketplace.changes.prepare"),
    *(".marketplace.changes.placing_gate", ".marketplace.audit.scan", ".library.active"),
)


def is_source(word: str) -> bool:
    """Tell a repository, a URL or a path from `NAME` and `NAME@MARKETPLACE`."""
    return bool(re.search(r"[/\\:]|\A[.~]", word))


def add_source(
    marketplaces: Marketplaces, source: str, name: str | None, branch: str | None, *, force: bool
) -> MarketplaceListing:
    from .marketplaces import add

    with needing_next(*_NEEDED_NEXT):
        return add(marketplaces, source, None, branch, name, force, may_rename=True)


def asking_if_several(take: Callable[[Sequence[str]], ChangeResult], picked: Sequence[str]) -> ChangeResult:
    """Call `take`, and again with a person's choice if it needs one. No lock is held while they think."""
    try:
        return take(picked)
    except BabysitterError as error:
        if error.code != "several_plugins":
            raise
        options = dict(zip(error.details["choices"], error.details["descriptions"], strict=True))
        if not (picked := report.current().choose("Which do you want?", options)):
            raise
    return take(picked)


def stage_each(scope: Scope, names: list[str], stage: Callable[[str], Staged], *, lenient: bool) -> list[Staged]:
    """Stage the plugins in turn. If one fails, those before it are kept, as their files are in place already.

    With `lenient`, one that would place nothing is passed over, as long as another is taken.
    """
    staged: dict[str, Staged] = {}
    for name in names:
        try:
            staged[name] = stage(name)
        except BabysitterError as error:
            is_last_chance = name == names[-1] and not staged
            if lenient and error.code in ("nothing_to_place", "consent_required") and not is_last_chance:
                report.warn(f"{name} was not installed. {error.message} {error.hint}")
                continue
            if staged:
                scope.commit()
                report.warn(f"It stopped at {name}. These were taken before it: {some_of(list(staged))}.")
            raise
    return list(staged.values())


def combined(results: list[ChangeResult]) -> ChangeResult:
    *earlier, last = results
    if earlier:
        own = ("dependencies", "stale", "libraryDir", "hint", "message")
        parts = {part["plugin"]: part for result in earlier for part in (*result["dependencies"], result)}
        last["others"] = [
            cast("Prepared", {key: value for key, value in part.items() if key not in own}) for part in parts.values()
        ]
    return last


def chosen_plugins(listing: MarketplaceListing, picked: Sequence[str], *, everything: bool) -> list[str]:
    """Return the names to install from a source. Of several, none is taken unasked."""
    plugins, source = listing.manifest["plugins"], listing.market.source.url
    if picked:
        if unknown := [name for name in picked if name not in plugins]:
            error = unknown_plugin(unknown[0], [listing])
            error.hint = f"It offers: {some_of(list(plugins), _CHOICES_SHOWN)}."
            raise error
        return list(dict.fromkeys(picked))
    warn_of_problems(listing)
    names = [name for name, entry in plugins.items() if not entry["refusal"]]
    if not names:
        raise BabysitterError("not_installable", f"{source} offers nothing that can be installed.", "Check the source.")
    if len(names) > 1 and not everything:
        raise BabysitterError(
            "several_plugins",
            f"{source} offers {len(names):,} plugins: {some_of(names, _CHOICES_SHOWN)}.",
            f"Choose with `{shell_line('--pick', names[0])}`, which you can repeat, or give --all.",
            choices=names,
            descriptions=[plugins[name]["description"] for name in names],
        )
    return names


def place_by_default(marketplaces: Marketplaces, changes: list[Change], connected: Callable[[], list[str]]) -> None:
    """Give the `connected` harnesses to each planned plugin that is new here and has something to place.

    With none connected, refuse a plugin that would do nothing. Skills and agents are still found by a search.
    """
    scope = marketplaces.scope
    for name, pending, _ in changes:
        pin = pending["pin"]
        if not pin or name in scope.installed() or name in scope.pending() or _has_only_instructions(name, pin):
            continue
        from ..formats.contents import package_contents

        folder = restore(marketplaces, name, pin)
        found = package_contents(folder, pin.get("entry", {}))
        if not (found.skills or found.agents or found.commands or found.hooks or found.servers):
            continue
        if harnesses := connected():
            pin["harnesses"] = sorted(harnesses)
        elif len(changes) == 1 and not (found.skills or found.agents or any(package_texts(folder, "install"))):
            message = f"{name} has only parts that a harness runs, and no harness is connected."
            hint = "Name one with --harness. To only put the plugin in the lock, give --harness none."
            raise BabysitterError("nothing_to_place", message, hint)


def _has_only_instructions(name: str, pin: LockEntry) -> bool:
    """Rule out most plugins by their top folder alone, as a plain install has no time for more."""
    folder = package_dir(name, pin["integrity"])
    if "entry" in pin or not folder.is_dir():
        return False
    return all(re.fullmatch(r"(?i)(?!skill\.md).*\.(md|js)|migrations", file) for file in os.listdir(folder))

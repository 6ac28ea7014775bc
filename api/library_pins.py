"""Pin a project's process libraries in its lock, so that the whole team searches and runs the same revision."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NotRequired, TypedDict

from ..core import report
from ..core.errors import BabysitterError
from ..core.shell import command
from ..library.bindings import Binding, read_bindings
from ..library.pins import LibraryPin, binding_of, lock_fields, read_pins
from .declaration import Arg, operation

if TYPE_CHECKING:
    from ..library.clones.changed_entries import ChangedEntries


class PinnedLibrary(TypedDict):
    name: str | None
    """None for the active library."""
    repo: str
    ref: str | None
    revision: str
    libraryDir: str


class PinChange(PinnedLibrary):
    success: bool
    lockFile: str
    applied: bool
    """Whether the lock changed."""
    previousRevision: NotRequired[str]
    changes: NotRequired[ChangedEntries]
    """For an update: the entries that differ. It is absent if the earlier revision can no longer be fetched."""


@operation("process-library:pin", "adds", example="--update --check", repeatable=True, remote=True)
def pin(
    name: Annotated[str | None, Arg("An added library. Default: the active one.", positional=True)] = None,
    *,
    update: Annotated[bool, Arg("Move the pin to the remote's newest commit, and show what changed.")] = False,
    ref: Annotated[str | None, Arg("With --update: follow this branch, tag or commit from now on.")] = None,
    check: Annotated[bool, Arg("With --update: only show what would change.")] = False,
    remove: Annotated[bool, Arg("Take the pin out of the lock.")] = False,
) -> PinChange:
    """Write a library and its commit into .a5c/plugins.lock.

    This project's searches and runs then use that revision, and plugin:sync fetches it for the rest of the team.
    Only --update moves a pin.
    """
    from ..library.clones import pinned
    from ..marketplace.state.scope import current_scope

    if (update and remove) or (not update and (ref or check)):
        message = "--ref and --check need --update, which cannot be combined with --remove."
        raise BabysitterError("usage_error", message, "Add --update, or leave one out.")
    scope = current_scope()
    if not scope.project:
        raise BabysitterError("no_project", "The home folder is not a project.", "Run the command in a project.")
    with scope.changing():
        pins = read_pins()
        old = pins.pop(name, None)
        if not old and (update or remove):
            message = f"This project does not pin {f'the library {name}' if name else 'its active library'}."
            raise BabysitterError("not_pinned", message, f"Pin it with `{command('process-library:pin', name)}`.")
        new = old or _own_library(name)
        if update:
            new = pinned.newest(new, ref)
        elif old and not remove:
            report.note(f"It was pinned already. `{command('process-library:pin', name, '--update')}` moves the pin.")
        if not remove:
            pinned.restore(new)
            pins[name] = new
        applied = remove or (new != old and not check)
        result = PinChange(success=True, **_describe(name, new), lockFile=str(scope.lock_path), applied=applied)
        if old and update:
            result["previousRevision"] = old["commit"]
            try:
                pinned.restore(old)
                result["changes"] = pinned.changes_between(old, new)
            except BabysitterError as error:
                report.warn(f"The changes cannot be shown. {error.message}")
        if applied:
            scope.write_lock_fields(lock_fields(pins))
    if applied and not remove:
        _index(new, binding_of(old) if old else _own_binding(name))
    return result


def restore_libraries(*, offline: bool) -> list[PinnedLibrary]:
    """Fetch and index the libraries that the project pins."""
    pins = read_pins()
    for name, pinned in pins.items():
        from ..library.clones.pinned import restore

        restore(pinned, offline=offline)
        _index(pinned, _own_binding(name))
    return [_describe(name, pinned) for name, pinned in pins.items()]


def _index(pinned: LibraryPin, similar: Binding | None) -> None:
    """Index a pinned library now, so that no agent's search has to. Files that `similar` has too are not parsed."""
    from ..discovery.index.open import index_library

    copy_of = Path(similar["dir"]) if similar and similar.get("repoUrl") == pinned["url"] else None
    index_library(binding_of(pinned)["dir"], copy_of)


def _own_binding(name: str | None) -> Binding | None:
    state = read_bindings()
    return state.get("libraries", {}).get(name) if name else state.get("defaultBinding")


def _describe(name: str | None, pinned: LibraryPin) -> PinnedLibrary:
    folder = binding_of(pinned)["dir"]
    return PinnedLibrary(
        name=name, repo=pinned["url"], ref=pinned.get("ref"), revision=pinned["commit"], libraryDir=folder
    )


def _own_library(name: str | None) -> LibraryPin:
    from ..library.clones.pinned import pin_of
    from ..library.clones.select import find_added

    binding = find_added(name) if name else _own_binding(None)
    if not binding:
        hint = f"Get one with `{command('process-library:clone', '--repo', 'URL')}`."
        raise BabysitterError("no_library", "Only the bundled library is in use, which has no commit to pin.", hint)
    return pin_of(binding)

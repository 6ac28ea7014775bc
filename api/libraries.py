"""Clone, update, roll back, bind, add and remove process libraries."""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, NotRequired, TypedDict, cast

from ..core import report
from ..core.errors import BabysitterError
from ..core.failures import from_os_error
from ..core.git.refs import resolve_tree_url
from ..core.git.remote_url import GitUrl, check_ref, parse_source
from ..core.paths import StrPath, absolute, safe_name
from ..core.shell import command
from ..core.state import present
from ..core.text import mask_credentials
from ..library import defaults
from ..library.active import active_binding, resolve_binding
from ..library.bindings import (
    Binding,
    Resolved,
    editing_bindings,
    lies_in,
    read_bindings,
    state_file,
    state_root,
)
from ..library.checkout.read_lock import holding_still
from ..library.checkout.worktree import Worktree, enclosing_worktree, worktree_at
from ..library.pins import binding_of, read_pins, yields_to_pin
from .declaration import Arg, operation

if TYPE_CHECKING:
    from ..discovery.index.open import Counts
    from ..library.clones.changed_entries import ChangedEntries
    from ..library.clones.update import Moved

_SOURCES = "A git URL, a local path, owner/repo, owner/repo@ref or a GitHub /tree/ URL."

AddedName = Annotated[str | None, Arg("An added library. Default: the active one.", positional=True)]
CloneDir = Annotated[StrPath | None, Arg("The clone. Default: the active library's.")]
Ref = Annotated[str | None, Arg("A branch, tag or commit. Default: the remote's default branch.")]
Subpath = Annotated[str | None, Arg("The library's folder. Default: library, else the root.")]
RunId = Annotated[str | None, Arg("For this run.")]
SessionId = Annotated[str | None, Arg("For this session.")]
StateDir = Annotated[StrPath | None, Arg("Keep the bindings and the default clone in this folder.", rare=True)]


class Cloned(TypedDict):
    success: bool
    dir: str
    """The clone's root."""
    libraryDir: str
    """The library's folder within it."""
    repo: NotRequired[str]
    ref: NotRequired[str]
    revision: NotRequired[str]
    counts: NotRequired[Counts]


class AddedLibrary(Cloned):
    name: str


class UpdatedLibrary(Cloned):
    previousRevision: str
    changes: ChangedEntries
    """The entries that were added, changed and removed, by their paths in the library."""
    applied: bool
    """False for a check, and when the library already stood there."""


class DefaultSpec(TypedDict):
    stateDir: str
    repo: str
    ref: NotRequired[str]
    cloneDir: str
    processRoot: str
    referenceRoot: str


class Active(TypedDict):
    stateFile: str
    bindingScope: Literal["default", "project", "run", "session", "run+session"]
    bindingKey: NotRequired[str]
    binding: Binding
    bootstrapped: bool
    """Whether this call had to set up the default library."""
    defaultSpec: DefaultSpec


class Bound(Active):
    success: bool


class RemovedLibrary(TypedDict):
    success: bool
    name: str
    keptDir: NotRequired[str]
    """The clone, when it holds the user's work or something still needs it."""
    keptBecause: NotRequired[str]


class ListedLibrary(TypedDict):
    name: str | None
    """None for the active library."""
    dir: str
    repoUrl: NotRequired[str]
    ref: NotRequired[str]
    revision: NotRequired[str]
    active: bool
    bundled: bool
    pinned: bool
    """Whether this project's lock chose it."""
    exists: bool


class Libraries(TypedDict):
    libraries: list[ListedLibrary]


@operation(
    "process-library:clone",
    "adds",
    example="--repo my-team/processes --ref v2",
    repeatable=True,
    remote=True,
    failure_code="clone_failed",
)
def clone(
    *,
    repo: Annotated[str | None, Arg(f"{_SOURCES} Default: the official library.")] = None,
    dir: Annotated[StrPath | None, Arg("Where to put the clone. Default: the state folder.")] = None,
    ref: Ref = None,
    subpath: Subpath = None,
    state_dir: StateDir = None,
) -> Cloned:
    """Clone a process library and index it.

    It becomes the default if there is none. Repeating the call succeeds without the network.
    """
    source = defaults.with_choices(defaults.source_for(repo), ref, subpath)
    root = absolute(dir) if dir else defaults.default_clone(state_dir)
    binding = _clone_as_default(source, root, state_dir)
    return _cloned(root, binding, _index(Path(binding["dir"]), worktree_at(root)))


@operation(
    "process-library:update", "adds", example="--check", repeatable=True, remote=True, failure_code="update_failed"
)
def update(
    name: AddedName = None,
    *,
    dir: CloneDir = None,
    ref: Annotated[
        str | None, Arg("Follow this branch, tag or commit from now on. HEAD is the default branch.")
    ] = None,
    check: Annotated[bool, Arg("Only show what would change.")] = False,
    state_dir: StateDir = None,
) -> UpdatedLibrary:
    """Update a library from its remote, keeping your edits and commits.

    A repository that babysitter did not clone is moved only if it is the default clone, or is named by its folder.
    """
    from ..core.meanwhile import needing_next
    from ..library.clones.select import chosen_clone
    from ..library.clones.update import update_clone

    tree = chosen_clone(name, dir, state_dir)
    if not ref and tree.root == defaults.default_clone(state_dir).resolve():
        ref = defaults.ref_setting()
    # Whoosh comes in parts, as each of git's commands is a short wait.
    whoosh = ("whoosh.columns", "whoosh.formats", "whoosh.fields", "whoosh.codec.base", "whoosh.codec.whoosh3")
    with needing_next(".discovery.index.open", ".library.entries.documents", *whoosh, ".discovery.index.update"):
        moved = update_clone(tree, ref, state_dir, check=check)
    return _updated(tree, moved, applied=not check)


@operation("process-library:rollback", "adds", repeatable=True, failure_code="update_failed")
def rollback(name: AddedName = None, *, dir: CloneDir = None, state_dir: StateDir = None) -> UpdatedLibrary:
    """Take a library back to the revision before its last update, offline."""
    from ..library.clones.select import chosen_clone
    from ..library.clones.update import roll_back_clone

    tree = chosen_clone(name, dir, state_dir)
    return _updated(tree, roll_back_clone(tree, state_dir), applied=True)


@operation("process-library:use", "adds", example="--dir ~/team-library", remote=True, failure_code="bind_failed")
def use(
    *,
    dir: Annotated[
        StrPath | None, Arg("The library's folder or repository. Default: the one that applies now.")
    ] = None,
    ref: Annotated[str | None, Arg("Fail unless the library is at this ref. Nothing is moved.")] = None,
    run_id: RunId = None,
    session_id: SessionId = None,
    state_dir: StateDir = None,
) -> Bound:
    """Bind a library as the default, or for one run or session.

    A run gets a snapshot of a library that is in git. If no library is named or bound, the default one is cloned.
    """
    from ..library.clones.describe import binding_for, library_in

    _check_ids(run_id, session_id)
    ref = check_ref(ref) if ref else None
    found = None if dir else _usable_binding(run_id, session_id, state_dir)
    if not (run_id or session_id) and None in read_pins():
        if not dir:
            raise BabysitterError("usage_error", "This project pins its library.", "Name your own default with --dir.")
        report.note("This project keeps the library that its lock pins.")
    if dir:
        folder = library_in(absolute(dir))
    elif found:
        folder = Path(found.binding.get("snapshotOf", found.dir))
    else:
        folder = Path(_set_up_default(ref, state_dir)["dir"])
    with holding_still(folder):
        binding = _bind(binding_for(library_in(folder), ref), run_id, session_id, state_dir)
    key = ":".join(filter(None, (run_id, session_id)))
    result = _active(Resolved(binding, _scope(run_id, session_id), key), not (dir or found), state_dir)
    if run_id and session_id:
        result["bindingScope"] = "run+session"
    return {"success": True, **result}


@operation(
    "process-library:active",
    "adds",
    example="--run-id RUN --json",
    for_agents=True,
    repeatable=True,
    remote=True,
    failure_code="active_failed",
)
def active(*, run_id: RunId = None, session_id: SessionId = None, state_dir: StateDir = None) -> Active:
    """Show the library in use, cloning the default one if there is none.

    A run's library wins over a session's, then the project's pin, then the default.
    """
    if found := _usable_binding(run_id, session_id, state_dir):
        return _active(found, False, state_dir)
    _check_ids(run_id, session_id)
    binding = _set_up_default(None, state_dir)
    if run_id or session_id:
        binding = _bind(binding, run_id, session_id, state_dir)
    return _active(Resolved(binding, _scope(run_id, session_id), run_id or session_id), True, state_dir)


@operation(
    "process-library:add",
    "adds",
    example="team --repo my-team/processes",
    repeatable=True,
    remote=True,
    failure_code="clone_failed",
)
def add(
    name: Annotated[str, Arg("What to call it.", positional=True)],
    *,
    repo: Annotated[str, Arg(f"{_SOURCES} A plain folder is used in place.")],
    ref: Ref = None,
    subpath: Subpath = None,
) -> AddedLibrary:
    """Add a library to search together with the active one."""
    from ..library.clones import added

    binding = added.add(name, resolve_tree_url(defaults.with_choices(parse_source(repo), ref, subpath)))
    folder, root = Path(binding["dir"]), added.clone_root(name)
    tree = worktree_at(root) if folder.resolve().is_relative_to(root.resolve()) else None
    return {"name": name, **_cloned(root if tree else folder, binding, _index(folder, tree))}


@operation("process-library:remove", "destroys", example="team", failure_code="remove_failed")
def remove(
    name: Annotated[str, Arg("An added library.", positional=True)],
    *,
    force: Annotated[bool, Arg("Delete the clone whatever it holds.")] = False,
) -> RemovedLibrary:
    """Remove an added library, and delete its clone.

    The clone is kept if it holds edited, new or ignored files, or your commits, branches, tags or stashes, or if a
    binding, an unfinished run or a linked worktree needs it. A plain folder is never deleted.
    """
    from ..library.clones import added

    if reason := added.remove(name, force=force):
        return {"success": True, "name": name, "keptDir": str(added.clone_root(name)), "keptBecause": reason}
    return {"success": True, "name": name}


@operation("process-library:list", "reads", example="--json", failure_code="list_failed")
def list_libraries(*, run_id: RunId = None, session_id: SessionId = None, state_dir: StateDir = None) -> Libraries:
    """List the active library and the added ones."""
    from ..fixtures import LIBRARY

    def listed(name: str | None, binding: Binding | None) -> ListedLibrary:
        facts = _without_login(binding) if binding else {"dir": str(LIBRARY)}
        flags = {"active": name is None, "bundled": not binding, "exists": os.path.isdir(facts["dir"])}
        flags["pinned"] = name in pinned and binding == pinned[name]
        return cast(ListedLibrary, {"name": name, **facts, **flags})

    state = read_bindings(state_dir)
    pinned = {name: binding_of(pin) for name, pin in read_pins().items()}
    found = active_binding(state, run_id, session_id, {})
    own = found.binding if found else None
    added = state.get("libraries", {}) | {name: binding for name, binding in pinned.items() if name}
    others = (listed(name, binding) for name, binding in sorted(added.items()))
    return {"libraries": [listed(None, pinned.get(None, own) if yields_to_pin(state, found) else own), *others]}


def _usable_binding(run_id: str | None, session_id: str | None, state_dir: StrPath | None) -> Resolved | None:
    """Return the binding that applies, passing over any whose folder holds no entry."""
    from ..library.entries.reader import has_entries

    found = resolve_binding(run_id, session_id, state_dir)
    if not found or found.scope == "project" or "snapshotOf" in found.binding:
        return found
    tree = enclosing_worktree(found.dir)
    is_updating = tree and tree.plan_file.exists()
    with holding_still(found.dir):
        if has_entries(found.dir):
            return resolve_binding(run_id, session_id, state_dir) if is_updating else found
    report.warn(f"{found.dir} is bound, but holds no process, skill or agent.")
    if found.scope == "default":
        return None
    return _usable_binding(None, session_id if found.scope == "run" else None, state_dir)


def _set_up_default(ref: str | None, state_dir: StrPath | None) -> Binding:
    root = defaults.default_clone(state_dir)
    binding = _clone_as_default(defaults.with_choices(defaults.source_for(), ref, None), root, state_dir)
    _index(Path(binding["dir"]), worktree_at(root))
    return binding


def _clone_as_default(source: GitUrl, root: Path, state_dir: StrPath | None) -> Binding:
    from ..library.checkout.apply import exclusively
    from ..library.clones.clone import ensure_clone, library_subpath
    from ..library.clones.describe import binding_for, library_in
    from ..library.entries.reader import has_entries

    read_bindings(state_dir)  # A damaged file should stop the command before the download.
    source = resolve_tree_url(source)
    tree = ensure_clone(source, root)
    with exclusively(tree), editing_bindings(state_dir) as state:
        binding = binding_for(library_in(root / (source.subpath or library_subpath(tree))), source.ref)
        if not (state.get("defaultBinding") and has_entries(Path(state["defaultBinding"]["dir"]))):
            state["defaultBinding"] = binding
        elif state["defaultBinding"]["dir"] != binding["dir"]:
            use = command("process-library:use", "--dir", root, *(["--state-dir", state_dir] if state_dir else []))
            report.note(f"Another library is the default. Switch with `{use}`.")
    return binding


def _bind(binding: Binding, run_id: str | None, session_id: str | None, state_dir: StrPath | None) -> Binding:
    from ..library.snapshots.claims import note_holder, take_run_id

    if run_id and state_root(state_dir) == state_root():
        from ..journal.storage.locate import find_run

        with suppress(BabysitterError):  # The run may not have been created yet.
            take_run_id(run_id, find_run(run_id, quiet=True))
    if any(lies_in(binding, state_root() / "process-library" / kind) for kind in ("added", "pinned")):
        note_holder(state_dir)
    if run_id and "revision" in binding:
        from ..library.snapshots.take import bind_to_snapshot

        return bind_to_snapshot(binding, run_id, state_dir, session_id)
    with editing_bindings(state_dir) as state:
        if run_id:
            state["runBindings"][run_id] = binding
        if session_id:
            state["sessionBindings"][session_id] = binding
        if not (run_id or session_id):
            state["defaultBinding"] = binding
    return binding


def _index(folder: Path, tree: Worktree | None = None) -> Counts:
    """Index a library. `tree` is its clone, if that may be new."""
    from ..discovery.index.open import index_library
    from ..library.checkout.apply import refresh_index

    try:
        return index_library(folder)
    except OSError as cause:
        error = from_os_error(cause)
        message = f"The library is in place at {folder}, but could not be indexed: {error.message}"
        raise BabysitterError(error.code, message, error.hint) from None
    finally:
        if tree:
            refresh_index(tree)


def _check_ids(run_id: str | None, session_id: str | None) -> None:
    """Refuse an empty id, as from an unset shell variable, which would rebind the default."""
    for what, key in (("run id", run_id), ("session id", session_id)):
        if key is not None and not (key.strip() and key.isprintable()):
            safe_name(key, what)


def _scope(run_id: str | None, session_id: str | None) -> Literal["default", "run", "session"]:
    if run_id:
        return "run"
    return "session" if session_id else "default"


def _without_login(binding: Binding) -> Binding:
    """Mask the login that the TypeScript tool may have stored in the URL."""
    url = binding.get("repoUrl")
    return {**binding, "repoUrl": mask_credentials(url)} if isinstance(url, str) else binding


def _cloned(root: Path, binding: Binding, counts: Counts) -> Cloned:
    facts = present({"repo": binding.get("repoUrl"), "ref": binding.get("ref"), "revision": binding.get("revision")})
    return cast(Cloned, {"success": True, "dir": str(root), **facts, "libraryDir": binding["dir"], "counts": counts})


def _updated(tree: Worktree, moved: Moved, *, applied: bool) -> UpdatedLibrary:
    has_moved = moved.revision != moved.previous
    result = {
        "success": True,
        "dir": str(tree.root),
        "repo": moved.repo,
        "ref": moved.ref,
        "revision": moved.revision,
        "previousRevision": moved.previous,
        "changes": moved.changes,
        "applied": applied and has_moved,
        "libraryDir": str(moved.folder),
    }
    if applied:
        result["counts"] = _index(moved.folder)
    return cast(UpdatedLibrary, present(result))


def _active(found: Resolved, bootstrapped: bool, state_dir: StrPath | None) -> Active:
    source, root = defaults.source_for(), defaults.default_clone(state_dir)
    usual = defaults.USUAL_SUBPATH if not root.is_dir() or (root / defaults.USUAL_SUBPATH).is_dir() else "."
    library, reference = root / (source.subpath or usual), defaults.reference_subpath()
    spec = {
        "stateDir": str(state_root(state_dir)),
        "repo": source.url,
        "ref": source.ref,
        "cloneDir": str(root),
        "processRoot": str(library),
        "referenceRoot": str(root / reference if reference else library / "reference"),
    }
    scope = {"stateFile": str(state_file(state_dir)), "bindingScope": found.scope, "bindingKey": found.key or None}
    facts = {"binding": _without_login(found.binding), "bootstrapped": bootstrapped, "defaultSpec": present(spec)}
    return cast(Active, present(scope) | facts)

"""Find a marketplace's manifest, read its entries, and find each entry's package."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, Literal

from ...core.errors import BabysitterError
from ...core.files import parse_json
from ...core.text import mask_credentials
from ..tree import MAX_DEPTH, MAX_PACKAGE_BYTES, Tree, join
from .builds import by_preference, is_build, use_copy
from .dialects import MARKETPLACE_FORMATS, PLUGIN_MANIFESTS, format_of, root_of
from .entries import Described, ManifestHeader, at_path, checked, describe, invalid, listed_entry, new_entry
from .manifest import CORRECT_IT, MAX_MANIFEST_BYTES, MAX_PLUGINS, OFFICIAL_MANIFEST, Manifest, PluginEntry
from .repeated_keys import parse_manifest
from .shared_components import shared_components

_USUAL_PLACES = [known.place for known in MARKETPLACE_FORMATS]
_SIGNS_OF_A_PACKAGE = {"install.md", *(name.partition("/")[0] for name in PLUGIN_MANIFESTS)}


def read_manifest(tree: Tree, path: str | None = None, *, only: str | None = None) -> Manifest:
    """Read the manifest at `path`, or find one in that folder. One bad entry never hides the others.

    With `only`, just that plugin is read, so that a repository sends no other's files.
    """
    found = find_manifest(tree, path)
    if tree.kind(found) != "folder":
        if only is None:
            tree.fetch([found, *_likely_packages(tree, found)])
        return _read_marketplace(tree, found, only)
    if own_manifest(tree, found) or tree.file(join(found, "install.md")):
        return _read_one_plugin(tree, found)
    return _read_skills(tree, found, only)


def _likely_packages(tree: Tree, manifest_path: str) -> list[str]:
    """Guess the folders that a manifest lists, so that their files can come in the same transfer as it does."""
    root = root_of(manifest_path)
    if tree.kind(join(posixpath.dirname(manifest_path), "plugin.json")) == "file":
        return [root]
    folders = (join(root, "plugins", name) for name in tree.names(join(root, "plugins")))
    return [folder for folder in folders if not _SIGNS_OF_A_PACKAGE.isdisjoint(tree.names(folder))]


def find_manifest(tree: Tree, path: str | None) -> str:
    """Return the marketplace manifest at or in `path`, or else that folder."""
    start = tree.resolve(path or "")
    if start is None:
        hint = "Check --marketplace-path and the branch." if path else "Check the path."
        raise BabysitterError("no_manifest", f"There is no {path or 'folder'} at {tree.label}.", hint)
    if tree.kind(start) == "folder":
        for place in (OFFICIAL_MANIFEST, *_USUAL_PLACES):
            if tree.file(join(start, place)):
                return join(start, place)
    return start


def own_manifest(tree: Tree, package: str) -> str | None:
    present = tree.names(tree.resolve(package) or "")
    names = (name for name in PLUGIN_MANIFESTS if name.partition("/")[0] in present)
    return next(filter(None, (tree.file(join(package, name)) for name in names)), None)


def add_own_manifest(tree: Tree, entry: PluginEntry) -> None:
    """Add to `entry` what its package's own manifest says."""
    if file := own_manifest(tree, entry["source"]["path"]):
        describe(entry, checked(Described, parse_json(tree.read([file], MAX_MANIFEST_BYTES)[0], file), file))


def _new_manifest(form: Literal["marketplace", "plugin", "skills"], path: str, name: str | None = None) -> Manifest:
    return Manifest(name=name, description="", form=form, path=path, plugins={}, problems=[], renames={}, trusts=[])


def _read_marketplace(tree: Tree, path: str, only: str | None) -> Manifest:
    subject = f"{path} in {tree.label}"
    value, ambiguous = parse_manifest(tree.read([tree.file(path) or path], MAX_MANIFEST_BYTES)[0], subject)
    header = checked(ManifestHeader, value, subject)
    plugins, metadata = header["plugins"], header.get("metadata") or {}
    _check_count(len(plugins), subject)
    manifest = _new_manifest("marketplace", path, header.get("name"))
    manifest["description"] = header.get("description") or metadata.get("description") or ""
    manifest["renames"] = header.get("renames", {})
    manifest["trusts"] = header.get("allowCrossMarketplaceDependenciesOn", [])
    if isinstance(plugins, dict):
        listed = list(plugins.items())
    else:
        listed = [(raw.get("name") if isinstance(raw, dict) else None, raw) for raw in plugins]
    first_with_name: dict[str, Any] = {}
    for name, raw in listed:
        if isinstance(name, str) and first_with_name.setdefault(name, raw) != raw:
            ambiguous[name] = "two entries have the same name"
    manifest["problems"] = [{"plugin": name, "message": f"{cause}."} for name, cause in ambiguous.items()]
    plugin_root = metadata.get("pluginRoot")
    for number, (name, raw) in enumerate(listed, 1):
        if only in (None, name) and str(name) not in ambiguous:
            with _problem_on_failure(manifest, name if isinstance(name, str) else f"entry {number}"):
                _add(manifest, listed_entry(name, raw, plugin_root))
    for entry in manifest["plugins"].values():
        _mask_login(entry["raw"])
        if plugin_root and format_of(path).prefixes_every_path:
            _prefix_path(tree, root_of(path), entry, plugin_root)
    _read_packages(tree, manifest)
    return manifest


def _add(manifest: Manifest, entry: PluginEntry) -> None:
    if manifest["plugins"].setdefault(entry["name"], entry) is not entry:
        raise invalid("an earlier entry has the same name")


@contextmanager
def _problem_on_failure(manifest: Manifest, name: str) -> Iterator[None]:
    try:
        yield
    except BabysitterError as error:
        manifest["problems"].append({"plugin": name, "message": error.message})


@contextmanager
def _refusal_on_failure(entry: PluginEntry) -> Iterator[None]:
    """Keep a faulty entry listed, with the cause. Other failures, such as a transfer's, are raised."""
    try:
        yield
    except BabysitterError as error:
        if error.code not in ("invalid_manifest", "invalid_json", "too_deep", "too_large", "path_escape"):
            raise
        entry["refusal"] = error.message.removesuffix(".")


def _prefix_path(tree: Tree, root: str, entry: PluginEntry, plugin_root: str) -> None:
    """Put `pluginRoot` before the entry's path if that finds a folder. Some manifests' paths have it already."""
    source = entry["raw"].get("source")
    if entry["source"]["kind"] == "path" and isinstance(source, str) and not source.startswith("/"):
        with suppress(BabysitterError):
            if tree.find(join(root, plugin_root, source), "folder") is not None:
                entry["source"]["path"] = join(plugin_root, source)


def _mask_login(raw: dict[str, Any]) -> None:
    for holder in (value for value in (raw, raw.get("source")) if isinstance(value, dict)):
        holder.update({key: mask_credentials(value) for key, value in holder.items() if isinstance(value, str)})


def _read_packages(tree: Tree, manifest: Manifest) -> None:
    """Find the packages that lie in the marketplace, and add what their own manifests say, in few transfers."""
    local = [entry for entry in manifest["plugins"].values() if entry["source"]["kind"] == "path"]
    for entry in local:
        with _refusal_on_failure(entry):
            entry["source"]["path"] = _package_folder(tree, manifest["path"], entry)
    local = [entry for entry in local if not entry["refusal"]]
    tree.fetch(entry["source"]["path"] for entry in local)
    own: list[tuple[PluginEntry, str]] = []
    for entry in local:
        with _refusal_on_failure(entry):
            if file := own_manifest(tree, entry["source"]["path"]):
                own.append((entry, file))
    files = list(dict.fromkeys(file for _, file in own))
    contents = dict(zip(files, tree.read(files, MAX_PACKAGE_BYTES), strict=True))
    for entry, file in own:
        with _refusal_on_failure(entry):
            declared = parse_json(contents[file], file)
            describe(entry, checked(Described, declared, file))
            entry["shared"] = shared_components(tree, root_of(manifest["path"]), entry["source"]["path"], declared)
    tree.fetch(path for entry in local for path in entry["shared"].values())


def _package_folder(tree: Tree, manifest_path: str, entry: PluginEntry) -> str:
    spelled = entry["source"]["path"].replace("\\", "/")
    beside, root = posixpath.dirname(manifest_path), root_of(manifest_path)
    if re.match(r"/|[A-Za-z]:", spelled):
        raise invalid(f"its path {spelled!r} leads outside {tree.label}")
    has_package_path = entry["raw"].get("packagePath") is not None
    starts = (beside, root) if has_package_path else (root,)
    found = [path for start in starts if (path := tree.find(join(start, spelled), "folder")) is not None]
    if has_package_path and not found:
        # The official manifest says `plugins/NAME` for packages that lie in `blueprints/NAME`.
        places = (join(beside, folder, entry["name"]) for folder in tree.names(beside))
        found = [path for place in places if (path := tree.find(place, "folder"))]
        if len(found) > 1:
            raise invalid(f"{spelled!r} is missing from {tree.label}, and it could be {' or '.join(found)}")
    if not found:
        cause = "a submodule of" if tree.find(join(root, spelled), "submodule") else "missing from"
        raise invalid(f"its folder {spelled!r} is {cause} {tree.label}")
    return found[0]


def _read_one_plugin(tree: Tree, folder: str) -> Manifest:
    tree.fetch([folder])
    file, own = own_manifest(tree, folder), {}
    if file:
        own = parse_json(tree.read([file], MAX_MANIFEST_BYTES)[0], f"{file} in {tree.label}", CORRECT_IT)
    described, name = checked(Described, own, file or folder), own.get("name")
    entry = new_entry(name if isinstance(name, str) else posixpath.basename(folder) or tree.name, at_path(folder))
    describe(entry, described)
    manifest = _new_manifest("plugin", folder, entry["name"])
    _add(manifest, entry)
    return manifest


def _read_skills(tree: Tree, start: str, only: str | None) -> Manifest:
    """Read each outermost folder with a SKILL.md as a plugin that is named after the folder."""
    files = _skill_files(tree, start)
    if not files:
        raise BabysitterError(
            "no_manifest",
            f"{join(tree.label, start)} has no marketplace manifest, plugin or skill.",
            f"Name the manifest with --marketplace-path. The usual places are {', '.join(_USUAL_PLACES)}.",
        )
    copies: dict[str, dict[str, str]] = {}
    for file in files:
        folder = posixpath.dirname(file)
        if only in (None, name := posixpath.basename(folder) or tree.name):
            copies.setdefault(name, {})[folder] = file
    tree.fetch(folder for found in copies.values() for folder in found)
    ranked = {name: by_preference(list(found)) for name, found in copies.items()}
    mains = {name: copies[name][folders[0]] for name, folders in ranked.items()}
    manifest = _new_manifest("skills", start)
    for (name, file), data in zip(mains.items(), tree.read(list(mains.values()), MAX_PACKAGE_BYTES), strict=True):
        main, *others = ranked[name]
        with _problem_on_failure(manifest, name):
            entry = _skill_entry(name, file, data)
            _add(manifest, use_copy(entry, main, ranked[name]) if others else entry)
            if not all(map(is_build, others)):
                raise invalid("an earlier entry has the same name")
    return manifest


def _skill_files(tree: Tree, start: str) -> list[str]:
    files, folders = [], [start]
    for folder in folders:
        paths = [join(folder, name) for name in tree.names(folder) if name != "node_modules"]
        own = [path for path in paths if posixpath.basename(path).lower() == "skill.md"]
        if own and tree.kind(own[0]) in ("file", "executable"):
            files.append(own[0])
            _check_count(len(files), tree.label)
            # A repository's own SKILL.md is often an overview of those in `skills/`.
            if folder == start and tree.kind(join(folder, "skills")) == "folder":
                folders.append(join(folder, "skills"))
        elif folder.count("/") < MAX_DEPTH:
            folders += [path for path in paths if tree.kind(path) == "folder"]
    return files


def _skill_entry(name: str, file: str, data: bytes) -> PluginEntry:
    from ...library.entries.front_matter import parse_front_matter

    fields = parse_front_matter(data.decode("utf-8-sig", "replace").replace("\r\n", "\n"))[0]
    metadata = fields.get("metadata")
    entry = new_entry(name, at_path(posixpath.dirname(file)))
    entry["description"] = str(fields.get("description") or "").strip()
    version = (metadata.get("version") if isinstance(metadata, dict) else None) or fields.get("version")
    with suppress(BabysitterError):
        describe(entry, checked(Described, {"version": str(version or "")}, file))
    return entry


def _check_count(count: int, subject: str) -> None:
    if count > MAX_PLUGINS:
        raise BabysitterError("too_large", f"{subject} has over {MAX_PLUGINS:,} plugins.", "Split the marketplace.")

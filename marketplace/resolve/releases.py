"""One plugin's versions in one marketplace. A version means its own files: by tag, else from the manifest's history."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property

from ...core import report
from ...core.errors import BabysitterError
from ...core.git.remote_url import GitUrl
from ...core.shell import command
from ..catalogs.configured import stored_url
from ..catalogs.fetch import MarketplaceListing, stored_listing
from ..catalogs.lookup import Marketplaces, unknown_plugin
from ..formats.manifest import Manifest, PluginEntry, current_name
from ..state.records import LockEntry, is_unversioned
from ..state.scope import Scope
from ..store import packages
from ..store import paths as store
from ..store.commit_tree import CommitTree
from ..tree import FolderTree, Tree
from ..versions import (
    ANY,
    COMMIT_LABEL,
    compare,
    is_exact,
    is_prerelease,
    is_range,
    newest_first,
    same_version,
    satisfies,
)

_TAGGED_VERSION = r"v?(\d+\.\d+[\w.+-]*)"


def _offered_entry(scope: Scope, listing: MarketplaceListing, name: str) -> PluginEntry:
    """Return the plugin's entry, or raise the reason why it cannot be installed."""
    manifest, market = listing.manifest, listing.market.name
    entry = manifest["plugins"].get(name)
    problems = (problem["message"].removesuffix(".") for problem in manifest["problems"] if problem["plugin"] == name)
    refusal = entry["refusal"] if entry else next(problems, None)
    if refusal:
        hint = "Ask the marketplace's author to correct the entry, or install it with its own harness."
        raise BabysitterError("not_installable", f"{name} from {market} cannot be installed: {refusal}.", hint)
    if entry:
        pin = scope.pins().get(name)
        if pin and manifest["form"] == "skills" and pin["path"] in entry["raw"].get("copies", []):
            from ..formats.builds import use_copy

            # An update stays with the installed copy of a skill, whatever mirrors have appeared beside it.
            return use_copy(entry, pin["path"], entry["raw"]["copies"])
        return entry
    if (renamed := current_name(manifest, name)) not in (None, name):
        message = f"The marketplace {market} has renamed {name} to {renamed}."
        raise BabysitterError("renamed_plugin", message, f"Install {renamed} in its place.")
    if (installed := scope.installed().get(name)) and installed.marketplace == market:
        hint = f"It stays as it is. `{scope.command('plugin:uninstall', name)}` removes it."
        raise BabysitterError("unknown_plugin", f"The marketplace {market} no longer offers {name}.", hint)
    if name in manifest["renames"]:
        message = f"The marketplace {market} no longer offers {name}."
        raise BabysitterError("unknown_plugin", message, f"`{command('plugin:list-plugins')}` shows what it offers.")
    raise unknown_plugin(name, [listing])


def _fitting(versions: list[str], ranges: Sequence[str]) -> list[str]:
    return [version for version in versions if all(satisfies(version, wanted) for wanted in ranges)]


def _with_own_manifest(tree: Tree, entry: PluginEntry) -> PluginEntry:
    from ..formats.reader import add_own_manifest

    entry = entry.copy()
    add_own_manifest(tree, entry)
    return entry


class Releases:
    def __init__(self, marketplaces: Marketplaces, listing: MarketplaceListing, name: str) -> None:
        self.marketplaces, self.listing, self.name = marketplaces, listing, name
        self.entry = _offered_entry(marketplaces.scope, listing, name)
        self._found: dict[str, LockEntry | None] = {}

    @cached_property
    def current(self) -> LockEntry:
        """The release that the manifest offers now."""
        return self._pin(self.entry, self.listing.commit)

    def matching(self, ranges: Sequence[str]) -> Iterator[LockEntry]:
        """Yield the releases that fit every range, best first. History is fetched only once the caller needs it."""
        ranges = [wanted for wanted in ranges if wanted != ANY]
        label = self._current_version
        if not label and len(set(ranges)) == 1 and (pin := self._at_commit(ranges[0])):
            yield pin
            return
        if not ranges and not (label and is_prerelease(label)):
            tried = label
            yield self.current
        elif (tried := self._best_without_history(ranges)) and (pin := self.version(tried)):
            yield pin
        others = _fitting([version for version in self.versions() if version != tried], ranges)
        yield from filter(None, map(self.version, others if ranges else sorted(others, key=is_prerelease)))

    def _best_without_history(self, ranges: Sequence[str]) -> str | None:
        """Return the best listed version, if the history cannot hold a better one: it is current, or named exactly."""
        best = next(iter(newest_first(_fitting(self._listed, ranges))), None) if ranges else None
        return best if best == self._current_version or any(map(is_exact, ranges)) else None

    def best(self, wanted: str) -> LockEntry:
        if pin := next(self.matching([wanted]), None):
            return pin
        raise self.unknown_version(wanted)

    def versions(self) -> list[str]:
        """Return the versions whose files can be found, newest first."""
        return newest_first(filter(None, [self._current_version, *self._tagged, *self._past]))

    def is_only_in_history(self, version: str) -> bool:
        return version != self._current_version and version not in self._tagged

    def unknown_version(self, wanted: str) -> BabysitterError:
        versions, place = self.versions(), f"{self.name} from {self.listing.market.name}"
        message = f"{place} has no version {wanted}. It has {', '.join(versions) or 'only its current files'}."
        if any(same_version(version, wanted) for version in self.entry["versions"]):
            message += f" The manifest lists {wanted}, but no tag or commit holds its files."
        hint = "Choose one of those, or leave out --plugin-version."
        if not versions:
            hint = "Leave out --plugin-version."
        elif not is_range(wanted):
            hint = f"{wanted!r} is no version or npm range, such as 1.2.0 or ^1.2. {hint}"
        return BabysitterError("unknown_version", message, hint, versions=versions)

    def version(self, version: str) -> LockEntry | None:
        if version not in self._found:
            self._found[version] = self._locate(version)
        return self._found[version]

    def _locate(self, version: str) -> LockEntry | None:
        is_current = version == self._current_version
        # A marketplace that names a commit vouches for that commit, wherever a tag may point.
        if version in self._tagged and not (is_current and self.entry["source"]["commit"]):
            return self._at_tag(self._tagged[version], version)
        if is_current:
            return self.current
        # Where a repository holds several plugins, a plain tag counts only if the manifest there agrees.
        plain = self._tags.get(f"v{version}") or self._tags.get(version)
        if plain and (pin := self._at_tag(plain, None)) and pin["version"] == version:
            return pin
        return self._in_history(version)

    def _in_history(self, version: str) -> LockEntry | None:
        """Take the last commit with this version or, if that holds the next version's files already, the first."""
        from .past_versions import were_fixes

        repository, places = self.marketplaces.repository(self.listing.market.source), self._past.get(version, [])
        newer = [other for other in self.versions() if (compare(other, version) or 0) > 0]
        for commit, path, *following in places:
            if not (entry := self._entry_at(commit, path)):
                continue
            is_local = entry["source"]["kind"] == "path"
            if following and is_local and not were_fixes(repository, entry, newer, places[1][0], commit, *following):
                continue
            if (pin := self._pin(entry, commit))["version"] == version:
                return pin
        return None

    def _at_commit(self, version: str) -> LockEntry | None:
        """Find the release of a plugin without versions by its commit's first digits."""
        if not re.fullmatch(COMMIT_LABEL, version):
            return None
        if version == self.current["version"]:
            return self.current
        if not self.current["commit"]:
            return None
        is_elsewhere = self.entry["source"]["kind"] == "git"
        source = self._own_repository(self.entry) if is_elsewhere else self.listing.market.source
        commit = self.marketplaces.repository(source).commit_named(version)
        pin = self._at_tag(commit, None) if commit else None
        return pin if pin and pin["version"] == version else None

    def _at_tag(self, commit: str, version: str | None) -> LockEntry | None:
        if self.entry["source"]["kind"] == "git":
            entry: PluginEntry | None = {
                **self.entry,
                "source": {**self.entry["source"], "commit": commit},
                "version": None,
            }
        else:
            entry = self._entry_at(commit, self.listing.market.source.subpath)
        pin = self._pin(entry, commit) if entry else None
        return {**pin, "version": version} if pin and version else pin

    @cached_property
    def _current_version(self) -> str | None:
        if self.entry["source"]["kind"] == "path":
            return self.entry["version"]
        return None if is_unversioned(self.current) else self.current["version"]

    @cached_property
    def _listed(self) -> list[str]:
        return list(dict.fromkeys(filter(None, [self._current_version, *self.entry["versions"], *self._tagged])))

    @cached_property
    def _tags(self) -> dict[str, str]:
        if self.entry["source"]["kind"] == "path":
            return self.listing.tags
        if self.entry["source"]["kind"] == "archive":
            return {}
        return self.marketplaces.tip(self._own_repository(self.entry)._replace(ref=None)).tags

    @cached_property
    def _tagged(self) -> dict[str, str]:
        """The commit of each version that has a tag."""
        source = self.entry["source"]
        alone = not source["path"] if source["kind"] == "git" else len(self.listing.manifest["plugins"]) == 1
        prefix = rf"{re.escape(self.name)}(?:--|[-@/])"
        # A lone plugin that has a version of its own need not share the repository's numbering.
        prefixes = ["", prefix] if alone and (not source["path"] or not self._current_version) else [prefix]
        matches = ((re.fullmatch(start + _TAGGED_VERSION, tag), tag) for start in prefixes for tag in self._tags)
        return {match[1]: self._tags[tag] for match, tag in matches if match}

    @cached_property
    def _past(self) -> dict[str, list[list[str]]]:
        from .past_versions import past_versions

        listing = self.listing
        if not listing.commit or listing.manifest["form"] == "skills":
            return {}
        cached = store.cache_path("past", *listing.market.place, listing.commit, self.name)
        if (past := store.read_cache(cached)) is None:
            try:
                repository = self.marketplaces.repository(listing.market.source)
                past = past_versions(repository, listing.commit, listing.manifest, self.entry)
            except BabysitterError as error:
                if error.code != "offline":
                    raise
                report.warn(f"Older versions of {self.name} are not in the store. Leave out --offline to find them.")
                return {}
            store.write_cache(cached, past)
        return past

    def _entry_at(self, commit: str, path: str | None) -> PluginEntry | None:
        source = self.listing.market.source
        cached = store.cache_path("entry", source.url, commit, path, self.name)
        if (entry := store.read_cache(cached)) is None:
            from ..formats.reader import read_manifest

            tree = CommitTree(self.marketplaces.repository(source), commit)
            try:
                entry = read_manifest(tree, path, only=self.name)["plugins"].get(self.name)
            except BabysitterError as error:
                if error.code not in ("no_manifest", "invalid_manifest", "invalid_json"):
                    raise
                report.detail(error.message)
            store.write_cache(cached, entry)
        return entry if entry and not entry["refusal"] else None

    def _own_repository(self, entry: PluginEntry) -> GitUrl:
        source = GitUrl(entry["source"]["url"] or "", entry["source"]["ref"])
        if source.local_path and not self.listing.market.source.local_path:
            message = f"The remote marketplace {self.listing.market.name} points {self.name} at a local folder."
            raise BabysitterError("path_escape", message, "If you trust that folder, add it as a marketplace itself.")
        return source

    def _pin(self, entry: PluginEntry, commit: str | None) -> LockEntry:
        """Put the entry's files into the store. `commit` is the marketplace's."""
        source, path = self.listing.market.source, entry["source"]["path"]
        components = packages.component_part(entry)
        if entry["source"]["kind"] == "git":
            source = self._own_repository(entry)
            commit = entry["source"]["commit"] or self.marketplaces.tip(source).commit
        archive = None
        if entry["source"]["kind"] == "archive":
            archive = self.marketplaces.archive(self._own_repository(entry), entry["source"].get("digest"))
            source, commit = GitUrl(archive.url), None
            integrity = packages.export(archive.tree, path, self.name, components)
            entry = _with_own_manifest(archive.tree, entry)
            entry["version"] = entry["version"] or archive.version
        elif commit:
            integrity, entry = self._export(source, commit, entry)
        else:
            assert self.listing.folder
            integrity = packages.export(FolderTree(self.listing.folder), path, self.name, components)
        self.marketplaces.intact.add((self.name, integrity))
        pin: LockEntry = {
            "marketplace": self.listing.market.name,
            "range": ANY,
            "version": entry["version"] or (commit or integrity.removeprefix("sha256-"))[:12],
            "url": stored_url(self.marketplaces.scope, source.url),
            "commit": commit,
            "path": path,
            "integrity": integrity,
        }
        if archive:
            pin["digest"] = archive.digest
        if entry["dependencies"]:
            pin["dependencies"] = self._current_dependencies(entry["dependencies"])
        if components:
            pin["entry"] = components
        return pin

    def _current_dependencies(self, dependencies: dict[str, str]) -> dict[str, str]:
        """Name each dependency as its marketplace does today, unless it is installed under the old name."""
        current = dict(dependencies)
        for key, wanted in dependencies.items():
            name, at, marketplace = key.partition("@")
            manifest = self._manifest_named(marketplace)
            renamed = current_name(manifest, name) if manifest else None
            if renamed not in (None, name) and name not in self.marketplaces.scope.installed():
                # If the new name is listed too, its own range stands.
                del current[key]
                current.setdefault(f"{renamed}{at}{marketplace}", wanted)
        return dict(sorted(current.items()))

    def _manifest_named(self, marketplace: str) -> Manifest | None:
        """Return the stored manifest of a dependency's marketplace. The resolver reports one that is unknown."""
        if not marketplace:
            return self.listing.manifest
        with suppress(BabysitterError):
            if listing := stored_listing(self.marketplaces.named(marketplace)):
                return listing.manifest
        return None

    def _export(self, source: GitUrl, commit: str, entry: PluginEntry) -> tuple[str, PluginEntry]:
        cached, path = store.cache_path("export", source.url, commit, entry), entry["source"]["path"]
        exported = store.read_cache(cached)
        if exported and packages.is_intact(self.name, exported[0]):
            return exported[0], exported[1]
        tree = CommitTree(self.marketplaces.repository(source), commit, path)
        components = packages.component_part(entry)
        tree.fetch(packages.sources_of(path, components))
        integrity = packages.export(tree, path, self.name, components)
        if entry["source"]["kind"] == "git":
            entry = _with_own_manifest(tree, entry)
        store.write_cache(cached, [integrity, entry])
        return integrity, entry

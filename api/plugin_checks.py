"""Audit a plugin as its user, and create or validate one as its author."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypedDict

from ..core import report
from ..core.errors import BabysitterError
from ..core.paths import StrPath, absolute
from ..core.text import some_of
from ..marketplace.audit.finding import SEVERITIES, Finding, Severity
from .arguments_plugins import NAME_FLAGS, InScope, MarketplaceName, Offline, Version
from .declaration import Arg, operation

if TYPE_CHECKING:
    from ..library.validate.library import FileProblem

_AUDITED = Arg("Installed or not. Default: all installed.", "NAME", positional=True, flags=NAME_FLAGS)


class PluginFinding(Finding):
    plugin: str


class Audited(TypedDict):
    name: str
    version: str | None
    packageDir: str


class Audit(TypedDict):
    passed: bool
    """No finding has the severity that fails, or a worse one."""
    plugins: list[Audited]
    counts: dict[Severity, int]
    findings: list[PluginFinding]


class Scaffold(TypedDict):
    name: str
    kind: Literal["plugin", "marketplace"]
    dir: str
    files: list[str]
    listedIn: str | None
    """The manifest that a new plugin was added to."""


class PluginValidation(TypedDict):
    valid: bool
    """There are no errors and, if the check was strict, no warnings."""
    dir: str
    plugins: list[str]
    errors: int
    warnings: int
    problems: list[FileProblem]


@operation(
    "plugin:audit",
    "reads",
    example="basic-security",
    for_agents=True,
    remote=True,
    pages=("plugins", "findings"),
    exit_code=lambda audit: not audit["passed"],
)
def audit_plugin(
    *,
    plugin_name: Annotated[str | None, _AUDITED] = None,
    plugin_version: Version = None,
    marketplace_name: MarketplaceName = None,
    dir: Annotated[StrPath | None, Arg("Read a plugin's or a marketplace's folder.", "FOLDER", rare=True)] = None,
    scope: InScope = "project",
    offline: Offline = False,
    fail_on: Annotated[Severity, Arg("The least severity that fails, and exits 1.", rare=True)] = "info",
) -> Audit:
    """Report a plugin's risky text, and the hooks, servers and scripts that it brings.

    Nothing is run or installed.

    It reads the plugin's pending version, else the installed one, else the one on offer. On the command line, a path
    such as `./my-plugin` can take the place of the name.
    """
    from ..marketplace.audit.scan import audit_package

    if (dir and plugin_name) or (not plugin_name and (plugin_version or marketplace_name)):
        message = "A version or a marketplace goes with a plugin's name, and a folder with neither."
        raise BabysitterError("usage_error", message, "Give either NAME or --dir.")
    packages = _in_folder(dir) if dir else _in_store(plugin_name, plugin_version, marketplace_name, scope, offline)
    findings = [
        PluginFinding(plugin=package["name"], **finding)
        for package, entry in packages
        for finding in audit_package(Path(package["packageDir"]), entry)
    ]
    counts: dict[Severity, int] = {level: sum(found["severity"] == level for found in findings) for level in SEVERITIES}
    return {
        "passed": not any(counts[level] for level in SEVERITIES[: SEVERITIES.index(fail_on) + 1]),
        "plugins": [package for package, _ in packages],
        "counts": counts,
        "findings": findings,
    }


def _in_store(
    name: str | None, version: str | None, marketplace: str | None, scope: InScope, offline: bool
) -> list[tuple[Audited, dict[str, Any]]]:
    from ..marketplace.changes.plan import locate
    from ..marketplace.changes.restore import restore
    from ..marketplace.changes.transaction import split_name, working_in
    from ..marketplace.versions import normal_range

    name, marketplace = split_name(name, marketplace) if name else (None, None)
    with working_in(scope, offline=offline, lenient=True) as (state, marketplaces):
        names = [name] if name else sorted({*state.installed(), *state.pending()})
        audited = []
        for one in names:
            pin = locate(marketplaces, one, marketplace, normal_range(version))
            folder = restore(marketplaces, one, pin)
            audited.append((Audited(name=one, version=pin["version"], packageDir=str(folder)), pin.get("entry", {})))
        return audited


def _in_folder(dir: StrPath) -> list[tuple[Audited, dict[str, Any]]]:
    from ..marketplace.formats.reader import read_manifest
    from ..marketplace.store import packages
    from ..marketplace.store import paths as store
    from ..marketplace.tree import FolderTree

    root = _folder(dir)
    try:
        manifest = read_manifest(FolderTree(root))
    except BabysitterError as error:
        if error.code != "no_manifest":
            raise
        manifest = None
    # A plugin needs no manifest, so what lies beside its skills counts too.
    if not manifest or manifest["form"] == "skills":
        return [(Audited(name=root.name, version=None, packageDir=str(root)), {})]

    audited, skipped = [], {problem["plugin"] for problem in manifest["problems"]}
    for name, entry in manifest["plugins"].items():
        if entry["source"]["kind"] != "path" or entry["refusal"]:
            skipped.add(name)
            continue
        skipped.discard(name)
        path = entry["source"]["path"]
        folder = root / path
        if entry["shared"]:
            # Its files lie in several places, and only the store has them together.
            integrity = packages.export(FolderTree(root), path, name, packages.component_part(entry))
            folder = store.package_dir(name, integrity)
        audited.append((Audited(name=name, version=entry["version"], packageDir=str(folder)), entry["raw"]))
    if skipped:
        report.warn(f"{len(skipped)} not audited, being elsewhere or broken: {some_of(sorted(skipped))}.")
    return audited


def _folder(dir: StrPath) -> Path:
    if not (root := absolute(dir)).is_dir():
        raise BabysitterError("no_manifest", f"{root} is not a folder.", "Give a plugin's or a marketplace's folder.")
    return root


@operation("plugin:init", "adds", example="my-plugin")
def init_plugin(
    dir: Annotated[StrPath, Arg("The folder to fill. It need not exist.", positional=True)] = ".",
    *,
    name: Annotated[str | None, Arg("Default: the folder's name.", flags=("--name", "--plugin-name"))] = None,
    description: Annotated[str | None, Arg("What it does, for search.")] = None,
    marketplace: Annotated[bool, Arg("Start a marketplace, with one sample plugin.")] = False,
) -> Scaffold:
    """Start a plugin or a marketplace that installs as it is.

    No file is overwritten. Within a marketplace, the plugin is added to the manifest. Anywhere else it gets a
    `.claude-plugin/plugin.json`, and its folder can be added as a marketplace of one.
    """
    from ..marketplace.authoring.scaffold import check_name, create_marketplace, create_plugin
    from ..marketplace.placement.parts import slug

    folder = absolute(dir)
    name = check_name(slug(folder.name.replace("_", "-"), ascii_only=True) if name is None else name)
    if marketplace:
        files, manifest = create_marketplace(folder, name, description or f"The plugins of {name}."), None
    else:
        files, manifest = create_plugin(folder, name, description or f"Sets up {name} and follows its notes.")
    return {
        "name": name,
        "kind": "marketplace" if marketplace else "plugin",
        "dir": str(folder),
        "files": [file.relative_to(folder).as_posix() for file in files],
        "listedIn": str(manifest) if manifest else None,
    }


@operation("plugin:validate", "reads", example="./my-marketplace --strict", exit_code=lambda found: not found["valid"])
def validate_plugin(
    dir: Annotated[StrPath, Arg("A plugin, a marketplace or a repository of skills.", positional=True)] = ".",
    *,
    marketplace_path: Annotated[str | None, Arg("The manifest within it, if in an unusual place.", "PATH")] = None,
    strict: Annotated[bool, Arg("Fail on warnings too.")] = False,
) -> PluginValidation:
    """Check manifests, dependencies, migrations, skills and agents before you publish them.

    It reads them as an install would, and exits 1 on an error. Nothing is fetched or run, so only the entry is checked
    of a plugin in another repository.

    Errors: invalid JSON, entries or front matter; a repeated key or name; a missing package or declared file; a path or
    link that leaves the marketplace; a rename that leads nowhere; an unknown dependency, invalid range or cycle; a gap
    in the migrations; file names that differ only in case; an empty package; a skill without a name or description.

    Warnings: a manifest without a name or description; a version that is not SemVer, or two that differ; a source that
    cannot be installed; a dependency that no listed version fits; a misnamed or unreleased migration; no uninstall.md;
    nothing to install; a severe finding of the audit; dead links; departures from the Agent Skills specification.
    """
    from ..library.validate.library import verdict_on
    from ..marketplace.authoring.validate import validate

    root = _folder(dir)
    manifest, found = validate(root, marketplace_path)
    plugins = list(manifest["plugins"]) if manifest else []
    return PluginValidation(**verdict_on(root, found, strict=strict), plugins=plugins)

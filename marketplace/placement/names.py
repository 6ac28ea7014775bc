"""The names of a plugin's skills, agents and commands, and the longer ones that they get in a clash."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Collection, Iterator, Mapping

from ...core.harnesses import HARNESSES
from ...core.paths import safe_name
from ...library.entries.front_matter import parse_front_matter
from ...library.entries.reader import read_source
from ..formats.contents import package_contents
from .parts import Package, slug


def skill_name(plugin: str, package: Package, skill: str) -> str:
    """Name a skill after its folder, since the package's other files refer to it by that name."""
    if "/" in skill:
        return safe_name(skill.split("/")[-2].lstrip("."), "skill folder name")
    declared = parse_front_matter(read_source(package.folder / skill)[0]).fields.get("name", "")
    return slug(str(declared), ascii_only=package.names is None) or plugin


def command_name(path: str) -> str:
    """Return the name as it is typed after the plugin's: `commands/git/push.md` is `git:push`."""
    _, folder, below = f"/{path}".partition("/commands/")
    name = re.sub(r"(\.prompt)?\.(md|toml)$", "", below if folder else posixpath.basename(path))
    return ":".join(re.sub(r"[^\w.-]+", "-", word).strip("-.") or "command" for word in name.split("/"))


def plain_names(plugin: str, package: Package) -> list[str]:
    """Return `skill/NAME`, `agent/NAME` and `command/NAME` for all that the package gives any harness."""
    views = [usual := package_contents(package.folder, package.entry)]
    if usual.instructions != {*usual.skills, *usual.agents, *usual.commands, *usual.rules}:
        views += [package_contents(package.folder, package.entry, name) for name in HARNESSES]
    names = {f"skill/{skill_name(plugin, package, skill)}" for view in views for skill in view.skills}
    names |= {f"command/{command_name(path)}" for view in views for path in view.commands}
    if agents := {path for view in views for path in view.agents}:
        from .agents import agent_name, is_agent

        texts = {path: read_source(package.folder / path)[0] for path in agents}
        names |= {f"agent/{agent_name(path, text)}" for path, text in texts.items() if is_agent(path, text)}
    return sorted(names)


def occupied_names(plugin: str, plain: list[str], names: Mapping[str, str]) -> Iterator[str]:
    """Yield the names that the plugin takes up, in lower case. Some harnesses get a command as a skill."""
    for key in plain:
        kind, _, name = key.partition("/")
        if kind == "command":
            yield f"skill/{prefixed(plugin, name)}".lower()
        else:
            yield f"{kind}/{names.get(key, name)}".lower()


def choose_names(plugin: str, plain: list[str], earlier: Mapping[str, str], taken: Collection[str]) -> dict[str, str]:
    """Return a longer name for each skill and agent whose plain one is `taken`. An earlier choice stays."""
    chosen, own = {}, set(occupied_names(plugin, plain, {}))
    for key in plain:
        kind, _, name = key.partition("/")
        if key in earlier:
            chosen[key] = earlier[key]
        elif kind != "command" and key.lower() in taken:
            # Where commands are skills, the plugin's command of this name has the usual longer one.
            chosen[key] = prefixed(plugin, name)
            while f"{kind}/{chosen[key]}" in own.union(taken):
                chosen[key] += f"-{kind}"
    return chosen


def prefixed(plugin: str, name: str) -> str:
    return slug(f"{plugin}-{name}")

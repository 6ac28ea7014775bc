"""Work out which parts a package gives a harness, and which it cannot give."""

from __future__ import annotations

import os
import posixpath
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from ...core.errors import BabysitterError
from ...core.harnesses import Harness
from ...core.placed.files import File, FileLayout
from ...core.shell import shell_line
from ...library.entries.reader import read_source
from ..formats.package_files import files_below
from .context import PlacingContext
from .names import command_name, skill_name
from .parts import Package, Part, SkippedPart, not_placeable, read_file
from .skills import skill_part

if TYPE_CHECKING:
    from ...core.placed.settings import Settings

MAX_PLACED_BYTES = 512 * 2**20
_FLAWS_SHOWN = 3

Builder = tuple[str, str, Callable[[], Part | None]]
"""A part's kind, its name in the package, and the function that builds it."""


class PlacementPlan:
    def __init__(self, plugin: str, package: Package, harness: Harness, project: Path | None) -> None:
        self.context = context = PlacingContext(plugin, package, harness, project)
        contents = context.contents
        if sum(os.path.getsize(package.folder / file) for file in contents.files) > MAX_PLACED_BYTES:
            message = f"{plugin} is larger than {MAX_PLACED_BYTES // 2**20} MiB, the most that can be placed."
            raise BabysitterError("too_large", message, "Install it without --harness.")
        self.parts: list[Part] = []
        self.skipped: list[SkippedPart] = []
        self._taken: set[str] = set()
        for kind, name, build in _builders(context):
            self._add(kind, name, build)
        loader = shell_line("claude", "plugin", "install", plugin)
        for kind, name in contents.others:
            reason = f"only a harness's own plugin loader takes it. For Claude Code, run `{loader}`"
            self.skip(kind, name, reason)
        for rule in contents.rules:
            self.skip("rule", rule, "only a harness's own plugin loader takes it")
        for skill in contents.hidden_skills:
            self.skip("skill", skill, "the plugin's other skills take its place")

    def _add(self, kind: str, name: str, build: Callable[[], Part | None]) -> None:
        variables = self.context.variables
        variables.uses_copy = False
        try:
            if self.context.is_first_layout and kind not in ("skill", "agent"):
                raise not_placeable("version 0.1.0 installed the plugin. Install it again to get this part")
            if part := build():
                self._keep(part._replace(uses_copy=variables.uses_copy))
        except BabysitterError as error:
            if error.code != "not_placeable":
                raise
            self.skip(kind, name, error.message)

    def _keep(self, part: Part) -> None:
        if part.kind == "hook":
            if all(part.settings != other.settings for other in self.parts):
                self.parts.append(part)
            return
        # Some disks ignore letter case. A server has no files, and takes up its name.
        places = {str(folder / file).lower() for folder, files in part.files.items() for file in files} or {part.name}
        if not self._taken.isdisjoint(places):
            raise not_placeable(f"another of its parts is named {part.name}")
        self._taken |= places
        self.parts.append(part)

    def skip(self, kind: str, name: str, reason: str, *, needs_consent: bool = False) -> None:
        names = {"plugin": self.context.plugin, "harness": self.context.harness.name, "kind": kind, "name": name}
        self.skipped.append(SkippedPart(**names, reason=reason, needsConsent=needs_consent))

    def files(self) -> FileLayout:
        layout: dict[Path, dict[str, File]] = {}
        for part in self.parts:
            for folder, files in self.files_of(part).items():
                layout.setdefault(folder, {}).update(files)
        return layout

    def files_of(self, part: Part) -> FileLayout:
        return {**part.files, self.context.variables.copy.parent: self._copy} if part.uses_copy else part.files

    def settings(self) -> list[Settings]:
        return [part.settings for part in self.parts if part.settings]

    def warnings(self) -> list[str]:
        context, flaws = self.context, self.context.contents.flaws
        texts = [f"{flaw.file}: {flaw.message}" for flaw in flaws[:_FLAWS_SHOWN]]
        if len(flaws) > _FLAWS_SHOWN:
            texts.append(f"it has {len(flaws) - _FLAWS_SHOWN} more such flaws.")
        texts += [part.warning for part in self.parts if part.warning]
        texts += [f"a setting has no default. Export it as {name}." for name in sorted(context.variables.to_export)]
        return [f"{context.plugin}: {text}" for text in dict.fromkeys(texts)]

    @cached_property
    def _copy(self) -> dict[str, File]:
        """The whole package. All harnesses share this copy, so it must not depend on one."""
        context, files = self.context, {}
        for path in context.contents.files:
            file = read_file(context.package.folder / path)
            if path.lower().endswith(".md"):
                text = context.references.rename(file.data.decode(errors="surrogateescape"))
                file = file._replace(data=text.encode(errors="surrogateescape"))
            files[f"{context.plugin}/{path}"] = file
        return files


def _builders(context: PlacingContext) -> Iterator[Builder]:
    """Yield a builder for each part. Most plugins have only skills, so the other modules are imported on demand."""
    contents, references = context.contents, context.references
    names = {skill: skill_name(context.plugin, context.package, skill) for skill in contents.skills}
    for skill, name in names.items():
        folder = context.folder(context.harness.skills) / references.placed_name("skill", name)
        references.skill_folders[posixpath.dirname(skill)] = folder
    for skill, name in names.items():
        yield "skill", skill, partial(skill_part, context, skill, name)
    for path in contents.agents:
        yield "agent", path, partial(_agent_part, context, path)
    if contents.commands:
        from .commands import command_part, command_sources

        for path in command_sources(contents.commands, context.harness):
            yield "command", command_name(path), partial(command_part, context, path)
    if contents.hook_sources or contents.server_sources:
        from .hooks import handlers_in, hook_part
        from .launch import Launch
        from .servers import server_part, servers_in

        launch = Launch(context)
        for handler in (handler for source in contents.hook_sources for handler in handlers_in(source)):
            yield "hook", handler.event, partial(hook_part, launch, handler)
        servers = {name: fields for source in contents.server_sources for name, fields in servers_in(source)}
        for name, fields in servers.items():
            yield "server", name, partial(server_part, launch, name, fields)


def _agent_part(context: PlacingContext, path: str) -> Part | None:
    from .agents import agent_name, convert_agent, is_agent

    harness, text = context.harness, read_source(context.package.folder / path)[0]
    if not (context.is_first_layout or is_agent(path, text)):
        return None
    if not harness.agents:
        raise not_placeable(f"{harness.name} has no agents")
    name = context.references.placed_name("agent", agent_name(path, text, ascii_only=context.is_first_layout))
    folder, home = context.folder(harness.agents), posixpath.dirname(path)
    text = context.variables.fill(context.rewrite_prompt(text, path, folder / name))
    agent = convert_agent(path, text, harness, name)
    has_own_files = not context.contents.instructions.issuperset(files_below(context.contents.files, home))
    if "agents/" in home and has_own_files and not context.is_first_layout:
        context.variables.uses_copy = True
    lost = ", ".join(agent.lost_tools)
    warning = lost and f"{name} is placed without {lost}, which {harness.name} cannot grant within the agent's limits."
    return Part(
        "agent", name, {folder: {name + agent.suffix: File(agent.text.encode(errors="replace"))}}, warning=warning
    )

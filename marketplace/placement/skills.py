"""Copy a skill's folder, and rewrite what would not work in its new place."""

from __future__ import annotations

import posixpath
import re
from pathlib import Path

from ...core.harnesses import Harness
from ...core.placed.files import File
from ...library.entries.front_matter import FrontMatter, parse_front_matter
from ..formats.builds import BUILDS
from ..formats.package_files import files_below
from .context import PlacingContext
from .markdown import markdown, typed
from .parts import Part, not_placeable, read_file

MAX_DESCRIPTION = 1024
SHELL_LINE = r"(?<!\S)!`(?P<line>[^`\n]+)`|^```!\s*\n(?P<block>(?s:.*?))\n```"
"""What Claude Code runs when it loads a skill or a command."""
# For consent, a line counts wherever it stands, in case a release of the harness is more lenient.
_ANY_SHELL_LINE = r"(?<![\w`])!`([^`]+)`|```!\s*([^`]*)"
_LIMITS = ("allowed-tools", "disallowed-tools", "disable-model-invocation")


def skill_part(context: PlacingContext, skill: str, plain_name: str) -> Part:
    name, home = context.references.placed_name("skill", plain_name), posixpath.dirname(skill)
    harness, folder = context.harness, context.folder(context.harness.skills)
    sources = {
        "SKILL.md" if source == skill else source[len(home) :].lstrip("/"): source
        for source in files_below(context.contents.files, home)
    }
    # With its manifest, Claude Code would load the folder as a plugin, hooks and all.
    left_out = (".claude-plugin/", f"{BUILDS}/")
    files = {
        path: read_file(context.package.folder / source)
        for path, source in sources.items()
        if not path.startswith(left_out)
    }
    needed = keep_skill_limits(files, harness)
    for path, file in files.items():
        files[path] = _rewritten(context, file, sources[path], home, folder / name / path, is_main=path == "SKILL.md")
    runs = warning = ""
    if not context.is_first_layout:
        text = files["SKILL.md"].data.decode(errors="surrogateescape")
        text, warning = _loadable(text, name, harness, is_renamed=name != plain_name)
        files["SKILL.md"] = files["SKILL.md"]._replace(data=text.encode(errors="surrogateescape"))
        runs = _code_in(text) if harness.reads_claude_format else ""
    layout = {folder: {f"{name}/{path}": file for path, file in (files | needed).items()}}
    return Part("skill", name, layout, runs=runs, warning=warning)


def _rewritten(context: PlacingContext, file: File, source: str, home: str, placed: Path, *, is_main: bool) -> File:
    is_prose = source.lower().endswith(".md")
    if not is_prose and (context.is_first_layout or b"\0" in file.data):
        return file
    text = file.data.decode("utf-8-sig" if is_main else "utf-8", "surrogateescape")
    text = context.references.relink_skill_file(text, source, home, placed)
    if is_prose:
        text = context.references.rename(text, context.harness)
    if is_main:
        text = context.variables.fill_skill(text, context.harness, placed.parent)
    elif is_prose or _is_shell_script(source, text):
        text = context.variables.fill(text)
    return file._replace(data=text.encode(errors="surrogateescape"))


def _is_shell_script(source: str, text: str) -> bool:
    """Tell whether a file is a shell script that expects the plugin's root from outside."""
    is_shell = source.endswith((".sh", ".bash")) or re.match(r"#!.*\b(ba|z)?sh\b", text)
    return bool(is_shell) and "PLUGIN_ROOT" in text and "PLUGIN_ROOT=" not in text


def _loadable(text: str, name: str, harness: Harness, *, is_renamed: bool) -> tuple[str, str]:
    """Return the SKILL.md with front matter that the harness accepts, and a warning if that needed a repair."""
    needs_name = is_renamed or harness.skill_name_is_folder
    front = parse_front_matter(text.replace("\r\n", "\n"))
    fields = {key: typed(value) for key, value in front.fields.items()}
    declared, description = (front.fields.get(key) for key in ("name", "description"))
    description = description.strip() if isinstance(description, str) else ""
    fault = front.problems[0].message if front.problems else ""
    if not harness.reads_claude_format:
        if not (declared and isinstance(declared, str) and description):
            fault = fault or "It lacks a name or a description."
        elif len(description) > MAX_DESCRIPTION:
            fault = fault or f"Its description was cut to {MAX_DESCRIPTION:,} characters."
        description = description[:MAX_DESCRIPTION]
    if not fault and (not needs_name or declared == name):
        return text, ""
    identity = {
        "name": declared if declared and isinstance(declared, str) and not needs_name else name,
        "description": description or first_line(front.body) or name,
    }
    others = {key: value for key, value in fields.items() if key not in identity}
    warning = fault and f"the front matter of {name} was rewritten so that {harness.name} loads it. {fault}"
    return markdown(identity | others, front.body.lstrip("\n")), warning


def first_line(body: str) -> str:
    return body.strip().partition("\n")[0].strip("# ")[:200]


def _code_in(text: str) -> str:
    """Return what Claude Code would run for the skill without asking: its hooks, or shell lines that it allows."""
    if "hooks" not in text and "allowed-tools" not in text:
        return ""
    front = parse_front_matter(text.replace("\r\n", "\n"))
    allows_its_lines = front.fields.get("allowed-tools") and re.search(_ANY_SHELL_LINE, front.body)
    return claude_code_in(front) if allows_its_lines or front.fields.get("hooks") else ""


def claude_code_in(front: FrontMatter) -> str:
    """Return what a skill or a command runs and grants in Claude Code, one on each line."""
    from .limits import tool_list

    actions = [f"runs {line or block}" for line, block in re.findall(_ANY_SHELL_LINE, front.body)]
    if tools := tool_list(front.fields.get("allowed-tools", "")):
        actions.append(f"grants {', '.join(tools)}")
    if front.fields.get("hooks"):
        actions.append("declares hooks")
    return "\n".join(actions)


def keep_skill_limits(files: dict[str, File], harness: Harness) -> dict[str, File]:
    """Return the files that `harness` needs to obey the skill's limits. Raise `not_placeable` if it cannot."""
    text = files["SKILL.md"].data.decode("utf-8-sig", "replace").replace("\r\n", "\n")
    lowered = text.lower()
    # Most skills set no limit, and parsing YAML is slow to start.
    if lowered.count("allowed-tools") < 2 and not any(key in lowered for key in _LIMITS[1:]):
        return {}
    from .limits import refuse_unclear

    front = parse_front_matter(text)
    refuse_unclear(front, text, _LIMITS)
    if front.fields.get("disallowed-tools") and not harness.reads_claude_format:
        raise not_placeable(f"{harness.name} would ignore its `disallowed-tools`")
    if str(front.fields.get("disable-model-invocation")).lower() not in ("true", "yes", "on", "1"):
        return {}
    needed = harness.user_only_skill_files({path: file.data for path, file in files.items()})
    if needed is None:
        raise not_placeable(f"only the user may start it, and {harness.name} would let the model do so")
    return {path: File(data) for path, data in needed.items()}

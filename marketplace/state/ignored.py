"""Find the files that a team should share, but that git ignores."""

from __future__ import annotations

import os
from pathlib import Path

from ...core.errors import BabysitterError

SHARED = (
    "plugins.lock",
    "policy.json",
    "processes/",
    "skills/",
    "agents/",
    "hooks/",
    "plugin-files/",
    "skill-sources.json",
    "project-profile.json",
    "project-profile.md",
)
"""What a team shares of a project's `.a5c/`."""
IGNORE_ADVICE = "In .gitignore, replace what covers .a5c with these lines: " + ", ".join(
    f"`{line}`" for line in (".a5c/*", *(f"!.a5c/{name}" for name in SHARED))
)


def ignored_work(project: Path) -> list[str]:
    """Return the names in `SHARED` that the project has and git ignores."""
    from ..store.checkouts import checkout_of

    folder, checkout = project / ".a5c", checkout_of(project)
    present = [name for name in SHARED if os.path.exists(folder / name)]
    if not checkout or not present or folder.is_symlink():
        return []
    asked: dict[bytes, str] = {}
    for name in present:
        path = f"./{Path(checkout.path_of(project), '.a5c', name).as_posix()}"
        # Git calls no folder ignored that holds a tracked file, though it ignores the new ones there.
        is_folder = (folder / name).is_dir() and not (folder / name).is_symlink()
        asked[os.fsencode(f"{path}/new" if is_folder else path)] = name
    try:
        ignored = checkout.git.run("check-ignore", "-z", "--stdin", stdin=b"\0".join(asked)).split(b"\0")
    except BabysitterError:
        # Git fails if it ignores none of them.
        return []
    return [name for path, name in asked.items() if path in ignored]


def describe_ignored(folder: Path, ignored: list[str]) -> str:
    return f"git ignores {', '.join(ignored)} in {folder}, so your team will not get that."

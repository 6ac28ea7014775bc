"""Tell whether a search could find any plugin. Reading the plugins' state takes many imports, and this takes none."""

from __future__ import annotations

import os
from pathlib import Path

from ..core.paths import state_dir

STORE_FOLDER = "plugin-store"
CLONE_FOLDERS = ("marketplaces", "blueprints/marketplaces")
"""Where the TypeScript tool clones marketplaces, below a scope's folder."""


def may_have_plugins(project: Path) -> bool:
    """Return False if the project has no lock and nothing was ever fetched, by us or by the TypeScript tool."""
    clones = [f"{scope}/{folder}" for scope in (f"{project}/.a5c", state_dir()) for folder in CLONE_FOLDERS]
    return any(map(os.path.exists, [state_dir() / STORE_FOLDER, f"{project}/.a5c/plugins.lock", *clones]))

"""Adding, listing and restoring a repository of skills, beside apm and npm's `skills`."""

import shutil

from support.repos import Repo, skill

from .case import APM, OURS, SKILLS, SKILLS_ADD, Case, Group, says
from .world import once

NAMES = [f"skill-{number}" for number in range(10)]
# Neither peer can restore from a `file://` URL, so git maps this reserved name to the local repository.
URL = "https://git.invalid/team/toolbox.git"
_ADD = {
    OURS: f"plugin:install {URL} --harness claude-code",
    APM: f"install {URL} --target claude",
    SKILLS: f"add {URL} --skill * --agent claude-code --yes",
}
_LIST = {OURS: "plugin:list-installed", APM: "deps list", SKILLS: "list"}
_RESTORE = {OURS: "plugin:sync --frozen", APM: "install --frozen", SKILLS: "experimental_install --yes"}


def _repository(folder):
    plugin = {"name": "toolbox", "version": "1.0.0", "description": "Ten skills"}
    manifests = {
        ".claude-plugin/plugin.json": plugin,
        ".claude-plugin/marketplace.json": {
            "name": "team",
            "owner": {"name": "team"},
            "plugins": [plugin | {"source": "./"}],
        },
    }
    skills = {f"skills/{name}/SKILL.md": skill(name, f"Does job {name}", "Follow the steps.") for name in NAMES}
    return Repo(folder / "toolbox", manifests | skills)


def _set_up(tool):
    rules = "".join(f"insteadOf = {url}\n" for url in (URL, URL.removesuffix(".git")))
    (tool.home / ".gitconfig").write_text(f'[url "{once(tool, _repository).url}"]\n{rules}')


def _add(tool):
    tool.run(_ADD[tool.name])


def _new_checkout(tool):
    """What a team mate has: the project's manifests and locks, and an empty home."""
    _add(tool)
    for folder in (*tool.home.iterdir(), *(tool.project / name for name in (".claude", ".agents", "apm_modules"))):
        if folder.is_dir():
            shutil.rmtree(folder)


def _placed(output, tool):
    # `skills` restores to `.agents`, whatever it was told when adding.
    files = [file for folder in (".claude", ".agents") for file in tool.project.glob(f"{folder}/skills/*/SKILL.md")]
    return {file.parent.name for file in files} == set(NAMES)


_LISTED = {OURS: says("toolbox"), APM: says("toolbox"), SKILLS: says(*NAMES)}
_CASES = [
    Case("add", _ADD, _placed, SKILLS_ADD, writes=True),
    Case("list", _LIST, _LISTED, given=_add, writes=True),
    Case("restore", _RESTORE, _placed, given=_new_checkout, writes=True),
]
GROUPS = [
    Group("Ten skills from a repository", _set_up, [case._replace(through={}) for case in _CASES], rivals=(APM, SKILLS))
]

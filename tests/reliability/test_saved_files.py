"""The files that people write or edit, in the forms in which editors and shells save them."""

import json

import pytest

from babysitter.api.breakpoints import list_rules
from babysitter.compress.settings import read_file as read_compression
from babysitter.core.errors import BabysitterError
from babysitter.core.policy import policies
from babysitter.library.pins import read_pins
from babysitter.marketplace.placement.place import place
from babysitter.orchestration.authoring.cases import read_cases
from babysitter.orchestration.create import read_inputs
from babysitter.runner.daemon.triggers import read_triggers
from babysitter.runner.saved import read_saved
from support.packages import whole_plugin
from support.paths import SAMPLES
from support.repos import write_files

# Each file, from the folder of the home and the project, with its sample and its reader.
READERS = {
    "project/.a5c/policy.json": ("policy/v1.json", lambda file: policies()[0].rules),
    "project/.a5c/plugins.lock": ("plugins-lock/v1-libraries.json", lambda file: read_pins()),
    "project/.a5c/compression.config.json": ("compression/v1/compression.config.json", read_compression),
    "project/.a5c/processes/tidy.test.json": ("process-test/v1.json", read_cases),
    "project/.a5c/processes/work.planned.json": ("plan/inputs.planned.json", read_inputs),
    "project/.a5c/runs/r/runner.json": ("runner/runner-v1.json", lambda file: read_saved(file.parent)),
    "home/.a5c/daemon.json": ("daemon/daemon.json", lambda file: read_triggers()),
    "home/.a5c/breakpoint-approvals/rules.json": ("breakpoint-rules/v1.json", lambda file: list_rules()["rules"]),
}
SAME = {
    "Notepad": lambda text: f"\ufeff{text}".replace("\n", "\r\n").encode(),
    "PowerShell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "blank lines and tabs": lambda text: f"\n\n{text}\n\n".replace("\n ", " \n\n\t").encode(),
}
MISTYPED = {
    "a trailing comma": lambda text: (text.rstrip().removesuffix("}") + ",}").encode(),
    "a comment": lambda text: f"// Ours\n{text}".encode(),
    "curly quotes": lambda text: text.replace('"', "\u201d").encode(),
    "Windows-1252": lambda text: text.replace("{", '{"note": "café",', 1).encode("cp1252"),
    "a merge conflict": lambda text: f"<<<<<<< HEAD\n{text}=======\n{text}>>>>>>> theirs\n".encode(),
    "empty": lambda text: b"",
}


@pytest.mark.parametrize("name", READERS)
def test_a_settings_file_means_the_same_however_it_is_saved(tmp_path, name):
    sample, read = READERS[name]
    text = (SAMPLES / sample).read_text("utf-8")
    clean = read(write_files(tmp_path, {name: text}) / name)
    assert clean
    for form, save in SAME.items():
        assert read(write_files(tmp_path, {name: save(text)}) / name) == clean, form


# A lock that cannot be read stops a search only if it names a library, so tests/library has its cases.
@pytest.mark.parametrize("name", [name for name in READERS if not name.endswith(".lock")])
def test_a_mistyped_settings_file_is_named_and_left_alone(tmp_path, name):
    sample, read = READERS[name]
    for form, save in MISTYPED.items():
        saved = save((SAMPLES / sample).read_text("utf-8"))
        file = write_files(tmp_path, {name: saved}) / name
        with pytest.raises(BabysitterError) as caught:
            read(file)
        assert file.name in caught.value.message and caught.value.hint and file.read_bytes() == saved, form


def placed(folder, name, content):
    """Place a plugin that has this file, and return what was skipped and the settings that it got."""
    package = write_files(folder / "kit", whole_plugin() | {name: content})
    project = write_files(folder / "project", {".a5c/.keep": ""})
    result = place("kit", package, {}, "claude-code", project, allow_code=True)
    files = (project / ".claude/settings.json", project / ".mcp.json")
    texts = [file.read_text().replace(str(folder), "") for file in files if file.exists()]
    return [f"{part['name']} {part['reason']}" for part in result["skipped"]], texts


@pytest.mark.parametrize("name", ["hooks/hooks.json", ".mcp.json"])
def test_a_plugins_hooks_and_servers_are_placed_or_named_however_they_are_saved(tmp_path, caplog, name):
    text = json.dumps(whole_plugin()[name], indent=2)
    skipped, clean = placed(tmp_path / "clean", name, text)
    assert not skipped and len(clean) == 2
    for number, (form, save) in enumerate(SAME.items()):
        assert placed(tmp_path / f"same{number}", name, save(text)) == ([], clean), form
    for number, (form, save) in enumerate(MISTYPED.items()):
        caplog.clear()
        assert placed(tmp_path / f"mistyped{number}", name, save(text))[1] != clean
        assert f"{name} is not valid JSON" in caplog.text, form

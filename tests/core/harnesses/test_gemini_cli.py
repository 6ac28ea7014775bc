"""Gemini CLI drops `--admin-policy` on a machine that has policies of its own."""

import sys
from itertools import pairwise
from pathlib import Path

from babysitter.core.harnesses import HARNESSES
from babysitter.core.headless import HeadlessCall
from support.repos import write_files


def test_commands_stay_denied_beside_the_machines_own_policies(user, tmp_path, monkeypatch):
    gemini = HARNESSES["gemini-cli"]
    monkeypatch.setattr(sys.modules[type(gemini).__module__], "SYSTEM_FOLDER", tmp_path / "system")

    def policies():
        call = HeadlessCall("Hi", user.project, tmp_path, False, None, False, None, None, None, str, str)
        gemini.prepare_headless(call)
        return [(flag, Path(path)) for flag, path in pairwise(call.arguments) if flag.endswith("-policy")]

    assert policies() == [("--admin-policy", tmp_path / "policy.toml")]
    write_files(tmp_path / "system", {"policies/company.toml": ""})
    assert policies() == [("--policy", tmp_path / "policy.toml"), ("--policy", user.home / ".gemini/policies")]

"""The rules of docs/architecture.md, checked against the source."""

import ast
import re
from collections import Counter, defaultdict
from functools import cache
from graphlib import CycleError, TopologicalSorter

import pytest

from support.paths import ROOT

TOP_TO_BOTTOM = [
    *(
        "cli",
        "observer",
        "api",
        "runner",
        "orchestration",
        "harness",
        "compress",
        "discovery",
        "marketplace",
        "library",
        "journal",
        "fixtures",
        "core",
    )
]


@cache
def modules():
    """Each module's syntax tree, by its path below `babysitter` as a tuple."""
    files = [path for package in TOP_TO_BOTTOM for path in (ROOT / package).rglob("*.py")]
    # The bundled library's processes are content, which nothing imports.
    files = [path for path in files if not path.is_relative_to(ROOT / "fixtures" / "library")]
    return {path.relative_to(ROOT).with_suffix("").parts: ast.parse(path.read_bytes()) for path in files}


@cache
def imports():
    """The modules that each module imports, also inside functions."""
    found = defaultdict(set)
    for module, tree in modules().items():
        for node in ast.walk(tree):
            if isinstance(node, ast.ImportFrom) and (node.level or node.module.startswith("babysitter.")):
                named = tuple(node.module.split(".")) if node.module else ()
                base = module[: -node.level] + named if node.level else named[1:]
                for alias in node.names:
                    options = ((*base, alias.name), base, (*base, alias.name, "__init__"), (*base, "__init__"))
                    found[module].add(next(option for option in options if option in modules()))
    return found


def cycle_in(graph):
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        return ["/".join(name) for name in reversed(error.args[1])]
    return None


def places_with(is_wanted):
    return {"/".join(name) for name, tree in modules().items() if any(map(is_wanted, ast.walk(tree)))}


def test_the_checks_see_relative_imports_and_cycles():
    assert ("core", "errors") in imports()["cli", "dispatch"]
    assert cycle_in({("a",): {("b",)}, ("b",): {("a",)}})


def test_a_package_imports_only_from_those_below_it():
    rank = TOP_TO_BOTTOM.index
    assert [(a, b) for a, targets in imports().items() for b in targets if rank(b[0]) < rank(a[0])] == []


def test_modules_form_no_cycle():
    assert cycle_in({module: targets - {module} for module, targets in imports().items()}) is None


def test_sub_packages_form_no_cycle():
    graph = defaultdict(set)
    for module, targets in imports().items():
        graph[module[:2]] |= {target[:2] for target in targets} - {module[:2]}
    assert cycle_in(graph) is None


def test_a_class_name_has_one_meaning():
    names = Counter(node.name for tree in modules().values() for node in tree.body if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1 and not name.startswith("_")] == []


@pytest.mark.parametrize(
    ("names", "allowed"),
    [
        ("os.environ os.getenv os.getcwd os.chdir Path.cwd Path.home os.path.expanduser", "core/workspace cli/main"),
        ("subprocess.Popen subprocess.run subprocess.check_output shutil.which", "core/process"),
    ],
)
def test_one_module_reaches_the_workspace_and_one_starts_children(names, allowed):
    found = places_with(lambda node: isinstance(node, ast.Attribute) and ast.unparse(node) in names.split())
    # The Python host and the hook adapter are programs of their own.
    assert {place for place in found if not re.search("/python_|/hook_adapter", place)} == set(allowed.split())


def test_every_printed_command_is_built_by_the_shell_module():
    def spells_a_command(node):
        texts = [part.value for part in getattr(node, "values", [node]) if isinstance(part, ast.Constant)]
        return any(isinstance(text, str) and re.search(r"(^|`)babysitter [a-z-]+:[a-z]", text) for text in texts)

    docstrings = {node.value for tree in modules().values() for node in ast.walk(tree) if isinstance(node, ast.Expr)}
    assert places_with(lambda node: node not in docstrings and spells_a_command(node)) == set()


def test_no_conditional_expression_is_chained():
    assert places_with(lambda node: isinstance(node, ast.IfExp) and isinstance(node.orelse, ast.IfExp)) == set()

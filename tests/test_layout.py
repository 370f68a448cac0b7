"""The shape of the source tree. `lint-imports` checks the layers between packages."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

import cesaro

ROOT = Path(cesaro.__file__).parent
FILES = {
    ".".join(file.relative_to(ROOT.parent).with_suffix("").parts).removesuffix(".__init__"): file
    for file in ROOT.rglob("*.py")
}


def imported_by(file):
    """The modules that a file imports, be it inside a function or for type checking only."""
    for node in ast.walk(ast.parse(file.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom):
            for alias in node.names:
                submodule = f"{node.module}.{alias.name}"
                yield submodule if submodule in FILES else node.module


def test_no_files_import_each_other_in_a_circle():
    graph = {name: FILES.keys() & imported_by(file) for name, file in FILES.items()}
    graph["cesaro"] = set()  # It imports nothing until a name is used.
    assert set(TopologicalSorter(graph).static_order()) == FILES.keys()

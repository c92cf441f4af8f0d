"""A module imports only from its own layer and those below, and never in a circle.

Every kind of import counts: `cimport`, those in functions and those for the type checker.
"""

import ast
import re
import subprocess
import sys
from collections import defaultdict
from functools import cache
from graphlib import TopologicalSorter
from pathlib import Path
from typing import NamedTuple

import pytest

import ufim

SOURCE = Path(__file__).resolve().parents[1] / "src"
# Lowest first. Above them all are the public modules, and `_stored`, which opens their pickles.
LAYERS = [
    "_base",
    "_kernels",
    "_core",
    "_stats",
    "_data",
    "_readers",
    "_search",
    "_backends",
    "_results",
    "_analysis",
]
STATEMENT = re.compile(
    r"^( *)((?:from [\w.]+ )?c?import (?:\([^)]*\)|[\w., *]+))(?: *#.*)?$", re.MULTILINE
)


class Import(NamedTuple):
    importer: str
    imported: str
    place: str
    when: str  # "at once", "later" (in a function) or "never" (for the type checker)


def module_of(path):
    return ".".join(path.relative_to(SOURCE).with_suffix("").parts).removesuffix(".__init__")


FILES = [
    path for path in sorted(SOURCE.glob("ufim/**/*.p[xy]*")) if path.suffix not in (".pyc", ".pyd")
]
MODULES = set(map(module_of, FILES))


def statements(text, suffix):
    """Each import statement, with its line and when it runs."""
    if suffix not in (".py", ".pyi"):
        for match in STATEMENT.finditer(text):
            (node,) = ast.parse(match[2].replace("cimport", "import")).body
            yield node, text.count("\n", 0, match.start()) + 1, "later" if match[1] else "at once"
        return
    nodes = [(ast.parse(text), "never" if suffix == ".pyi" else "at once")]
    for node, when in nodes:
        if isinstance(node, ast.Import | ast.ImportFrom):
            yield node, node.lineno, when
        elif isinstance(node, ast.FunctionDef):
            when = "later"
        elif isinstance(node, ast.If) and "TYPE_CHECKING" in ast.unparse(node.test):
            when = "never"
        nodes += [(child, when) for child in ast.iter_child_nodes(node)]


def imports_in(text, path):
    for node, line, when in statements(text, path.suffix):
        place = f"{path.relative_to(SOURCE)}:{line}"
        assert not getattr(node, "level", 0), f"{place}: imports are absolute"
        for alias in node.names:
            imported = alias.name
            if isinstance(node, ast.ImportFrom):
                submodule = f"{node.module}.{alias.name}"
                imported = submodule if submodule in MODULES else node.module
            if imported != module_of(path):
                yield Import(module_of(path), imported, place, when)


IMPORTS = sorted({each for path in FILES for each in imports_in(path.read_text("utf-8"), path)})
INTERNAL = [each for each in IMPORTS if each.imported.partition(".")[0] == "ufim"]


def height(module):
    name = f"{module}.".split(".")[1]
    is_on_top = not name.startswith("_") or name in ("__main__", "_stored")
    return len(LAYERS) if is_on_top else LAYERS.index(name)


def listed(imports):
    return "".join(f"{each.place} imports {each.imported}\n" for each in imports)


@pytest.mark.parametrize(
    ("name", "text", "when"),
    [
        ("a.py", "from ufim import cli", "at once"),
        ("a.py", "class A:\n  def f(self):\n    import ufim.cli as c", "later"),
        ("a.py", "if TYPE_CHECKING:\n  from ufim.cli import main", "never"),
        ("a.pxd", "from ufim.cli cimport (\n    a,\n    b,\n)", "at once"),
        ("a.pyx", "cdef f():\n    import ufim.cli  # why", "later"),
    ],
)
def test_every_kind_of_import_is_seen(name, text, when):
    found = imports_in(text, SOURCE / "ufim" / name)
    assert {(each.imported, each.when) for each in found} == {("ufim.cli", when)}


def test_imports_name_modules_that_exist():
    assert listed(each for each in INTERNAL if each.imported not in MODULES) == ""


def test_no_module_imports_from_above():
    assert listed(each for each in INTERNAL if height(each.imported) > height(each.importer)) == ""


def test_there_are_no_cycles():
    graph = TopologicalSorter()
    for each in INTERNAL:
        graph.add(each.importer, each.imported)
    graph.prepare()  # which raises an error that lists the cycle


@cache
def loaded_by(code):
    script = f"import sys, numpy; old = set(sys.modules); {code}; print(*sys.modules.keys() - old)"
    return set(subprocess.check_output([sys.executable, "-c", script], text=True).split())


def test_a_function_imports_only_what_would_slow_the_start():
    at_start = loaded_by("import ufim")
    late = [each for each in INTERNAL if each.when == "later"]
    assert listed(each for each in late if each.imported in at_start) == ""


def test_mining_loads_no_library_but_numpy_and_no_other_feature():
    loaded = loaded_by("import ufim; ufim.pfim(numpy.full((5, 3), 0.5), 0.1)")
    cythons = ("cython", "_cython", "_cyutility")
    libraries = {name.partition(".")[0] for name in loaded if not name.startswith(cythons)}
    assert libraries <= {"ufim", "numpy", *sys.stdlib_module_names}
    assert loaded.isdisjoint(f"ufim.{module}" for module in ufim._ON_FIRST_USE.values())
    assert "ufim._results.output.files" not in loaded
    # Nothing is planted under the names of old modules. Cython's shared code has no source here.
    assert {name for name in loaded if name.startswith("ufim")} <= {*MODULES, "ufim._cyutility"}


def test_editors_see_what_is_imported_on_first_use():
    for_editors = {e.imported for e in INTERNAL if (e.importer, e.when) == ("ufim", "never")}
    assert for_editors == {f"ufim.{module}" for module in ufim._ON_FIRST_USE.values()}
    assert loaded_by("import ufim; assert {*ufim.__all__} <= {*dir(ufim)}; from ufim import *")


def test_few_modules_import_by_name():
    """These choose the kernels, and load public names on first use."""
    importers = {
        module_of(path)
        for path in FILES
        if re.search(r"(import_module|__import__)\(f?.(ufim|\.)", path.read_text("utf-8"))
    }
    assert importers <= {"ufim", "ufim._kernels.dispatch"}


def test_only_the_public_modules_need_dask():
    private = [each for each in IMPORTS if height(each.importer) < len(LAYERS)]
    assert listed(each for each in private if re.match("dask|distributed", each.imported)) == ""


TYPE_NAME = re.compile(
    r"^(?:c(?:type)?def )?(?:class|struct|enum|fused) (\w+)"
    r"|^(_?[A-Z][a-z]\w*)(?:: TypeAlias)? = (?!TypeVar)",  # a type variable names no type
    re.MULTILINE,
)


def type_names(text):
    return [(kind or alias).lstrip("_") for kind, alias in TYPE_NAME.findall(text)]


def test_every_kind_of_type_is_seen():
    text = "class A: ...\ncdef struct B:\n_Cs: TypeAlias = int\nDs = int\nEs = TypeVar()\nFG = 1"
    assert type_names(text) == ["A", "B", "Cs", "Ds"]


def test_no_two_types_share_a_name():
    modules = defaultdict(set)
    for path in FILES:
        # The Cython API's names are used behind a prefix, and old pickles dictate theirs.
        if path.stem != "cython_api" and "version_0_1" not in path.parts:
            for name in type_names(path.read_text("utf-8")):
                modules[name].add(module_of(path))
    assert "\n".join(f"{name}: {sorted(m)}" for name, m in modules.items() if len(m) > 1) == ""

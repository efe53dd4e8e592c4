import ast
import subprocess
import sys
from importlib.util import resolve_name
from pathlib import Path

import mne_cumulative

ROOT = Path(__file__).parents[1]
SOURCES = sorted((ROOT / "mne_cumulative").rglob("*.py"))
ROOMS = [  # from the top down
    ["cli"],
    ["report"],
    ["study"],
    ["simulation"],
    ["arrivals"],
    ["decoding", "rsa"],
    ["viz"],
    ["stats"],
    ["features"],
    ["inputs"],
]
LEVELS = {room: level for level, rooms in enumerate(ROOMS) for room in rooms}


def room_of(path):
    return path.relative_to(ROOT).parts[:-1][:2][-1]


def imports(path):
    """Yield each full dotted name that a file imports, and the name it binds."""
    package = ".".join(path.relative_to(ROOT).parts[:-1])
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            for alias in node.names:
                yield alias.name, alias.asname or alias.name.partition(".")[0]
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            for alias in node.names:
                yield f"{module}.{alias.name}", alias.asname or alias.name


def test_public_names_load_nothing_heavy():
    code = """
import sys, mne.epochs, mne_cumulative
mnes_own = set(sys.modules)  # some releases load pyplot
for name in mne_cumulative.__all__:
    getattr(mne_cumulative, name)
    heavy = {"torch", "nilearn", "matplotlib.pyplot"} - mnes_own
    heavy &= set(sys.modules)
    assert not heavy, f"{name} loads {heavy}"
"""
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr


def test_imports_point_down():
    assert set(map(room_of, SOURCES)) == {"mne_cumulative", *LEVELS}
    upward = []
    for path in SOURCES:
        room = room_of(path)
        level = -1 if path.stem == "__main__" else LEVELS.get(room, len(ROOMS))
        for name, _ in imports(path):
            package, target, *_ = [*name.split("."), None]
            if package != "mne_cumulative" or target == room or target[0] == "_":
                continue
            if LEVELS.get(target, -1) <= level:
                upward.append(f"{path.relative_to(ROOT)} imports {name}")
    assert upward == []


def test_no_private_names_of_dependencies():
    private = []
    for path in SOURCES:
        foreign = [
            (name, bound)
            for name, bound in imports(path)
            if name.partition(".")[0] in ("mne", "sklearn", "scipy")
        ]
        used = [name for name, _ in foreign]
        roots = tuple(f"{bound}." for _, bound in foreign)
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Attribute) and ast.unparse(node).startswith(roots):
                used.append(f"{ast.unparse(node).partition('.')[0]}.{node.attr}")
        private += [
            f"{path.relative_to(ROOT)} uses {name}"
            for name in used
            if any(p[0] == "_" and not p.endswith("__") for p in name.split("."))
        ]
    assert private == []


def test_the_cumulative_estimator_stands_alone():
    def own(name):
        path = ROOT / "mne_cumulative" / "decoding" / "estimators" / name
        return {name for name, _ in imports(path) if name.startswith("mne_cumulative")}

    assert own("cumulative.py") == {
        "mne_cumulative.decoding.estimators.haufe.haufe_patterns"
    }
    assert own("haufe.py") == set()


def test_citation_and_changelog_have_this_version():
    version = mne_cumulative.__version__
    assert f"\nversion: {version}\n" in (ROOT / "CITATION.cff").read_text("utf-8")
    assert f"\n{version} (" in (ROOT / "CHANGELOG.md").read_text("utf-8")

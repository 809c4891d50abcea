"""A digest of the code that a stage runs, found by reading imports so that nothing heavy is imported for it."""

import ast
import gc
import hashlib
import threading
from collections.abc import Iterator
from functools import cache
from importlib.util import resolve_name
from pathlib import Path

import dagan.expectations
import dagan_core
from dagan.tasks.cache.store import digest_of

_TASKS = Path(__file__).parent
_FOLDERS = {
    "dagan_core": Path(dagan_core.__file__).parent,
    "dagan.expectations": Path(dagan.expectations.__file__).parent,
    "dagan.tasks": _TASKS,
}
# The rest of `dagan.tasks` moves results about, and does not change them.
_SHAPES_RESULTS = ("dagan_core", "dagan.expectations", "dagan.tasks.report")
_TEMPLATES = ("*.html", "*.css")
_parsing = threading.Lock()


@cache
def code_digest(*modules: str) -> str:
    """Changes when one of the modules does, or any of the project's computing code that they import at any depth."""
    found, waiting = set(), list(modules)
    while waiting:
        if (module := waiting.pop()) not in found:
            found.add(module)
            waiting += imported_by(module)
    return digest_of({module: _module_digest(module) for module in found})


@cache
def imported_by(module: str) -> list[str]:
    """The project's computing modules that a module imports, at its top or in a function."""
    file = _source_file(module)
    if file is None:
        return []
    package = module if file.name == "__init__.py" else module.rpartition(".")[0]
    names = _imports(_parse(file), package)
    return sorted({name for name in names if name.startswith(_SHAPES_RESULTS)})


def _parse(file: Path) -> ast.Module:
    """Early releases of Python 3.11 raise a SystemError if a collection lets another thread parse meanwhile."""
    source = file.read_bytes()
    with _parsing:
        collecting = gc.isenabled()
        gc.disable()
        try:
            return ast.parse(source)
        finally:
            if collecting:
                gc.enable()


def _imports(node: ast.AST, package: str) -> Iterator[str]:
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        yield from (_provider(_origin(node, package), alias.name) for alias in node.names)
    elif not _is_for_type_checking(node):
        for child in ast.iter_child_nodes(node):
            if not isinstance(child, ast.expr):
                yield from _imports(child, package)


@cache
def _provider(origin: str, name: str) -> str:
    """The module behind `from origin import name`. A package's lazy exports are declared under TYPE_CHECKING."""
    if _source_file(f"{origin}.{name}"):
        return f"{origin}.{name}"
    file = _source_file(origin)
    if file and file.name == "__init__.py":
        for block in filter(_is_for_type_checking, _parse(file).body):
            for node in ast.walk(block):
                if isinstance(node, ast.ImportFrom) and any(alias.name == name for alias in node.names):
                    return _origin(node, origin)
    return origin


def _origin(node: ast.ImportFrom, package: str) -> str:
    return resolve_name("." * node.level + (node.module or ""), package)


def _is_for_type_checking(node: ast.AST) -> bool:
    return isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"


def _source_file(module: str) -> Path | None:
    for package, folder in _FOLDERS.items():
        if f"{module}.".startswith(f"{package}."):
            path = folder.joinpath(*module.removeprefix(package).split(".")[1:])
            return next((file for file in (path / "__init__.py", path.with_suffix(".py")) if file.is_file()), None)
    return None


@cache
def _module_digest(module: str) -> str:
    file = _source_file(module)
    if file is None:
        return ""
    templates = sorted(found for pattern in _TEMPLATES for found in file.parent.rglob(pattern))
    files = [file, *templates] if file.name == "__init__.py" else [file]
    return hashlib.sha256(b"".join(each.read_bytes() for each in files)).hexdigest()

"""A digest of the code that a result depends on: the project's own, and the versions of the libraries that it imports.

Imports are read from the source, so that nothing heavy is imported for it.
"""

import ast
import gc
import hashlib
import sys
import threading
from collections.abc import Iterator
from functools import cache
from importlib import metadata
from importlib.util import find_spec, resolve_name
from pathlib import Path

from dagan.tasks.runtime.digests import digest_of

_PROJECT = ("dagan", "dagan_core")
# These move results about, and do not change them.
_PLUMBING = ("dagan.tasks.cache.", "dagan.tasks.runtime.")
# Libraries that are installed under another name than they are imported by. `metadata.packages_distributions()` would
# find them, but adds a quarter of a second to every run.
_DISTRIBUTIONS = {"sklearn": "scikit-learn"}
_TEMPLATES = ("*.html", "*.css")
_parsing = threading.Lock()


@cache
def code_digest(*modules: str) -> str:
    """Changes when one of the modules does, or any code that they import at any depth, or a library that it imports."""
    return digest_of(code_versions(*modules))


def code_versions(*modules: str) -> dict[str, str | None]:
    """What the digest is made of: a hash for each module and a version for each library, or None if it is absent."""
    found, waiting = set(), list(modules)
    while waiting:
        if (module := waiting.pop()) not in found:
            found.add(module)
            waiting += imported_by(module)
    libraries = {_top(name) for module in found for name in _all_imports(module) if not _is_own(name, module)}
    versions = {name: _library_version(name) for name in libraries - sys.stdlib_module_names}
    return versions | {module: _module_digest(module) for module in found}


def imported_by(module: str) -> list[str]:
    """The project's computing modules that a module imports, at its top or in a function."""
    own = (name for name in _all_imports(module) if _is_own(name, module))
    return sorted(name for name in own if not f"{name}.".startswith(_PLUMBING))


@cache
def _all_imports(module: str) -> frozenset[str]:
    """A package that is imported whole may be asked for any of its lazy exports."""
    file = _source_file(module)
    if file is None:
        return frozenset()
    package = module if file.name == "__init__.py" else module.rpartition(".")[0]
    return frozenset([*_imports(_parse(file), package), *_lazy_exports(module).values()])


def _imports(node: ast.AST, package: str) -> Iterator[str]:
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        origin = _origin(node, package)
        yield from (_provider(origin, alias.name) if _is_own(origin, package) else origin for alias in node.names)
    elif not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
        for child in ast.iter_child_nodes(node):
            if not isinstance(child, ast.expr):
                yield from _imports(child, package)


def _provider(origin: str, name: str) -> str:
    """The module behind `from origin import name`."""
    return f"{origin}.{name}" if _source_file(f"{origin}.{name}") else _lazy_exports(origin).get(name, origin)


@cache
def _lazy_exports(package: str) -> dict[str, str]:
    """The module of each name in the stub that a package hands to `lazy_loader`."""
    file = _source_file(package)
    if file is None or not (stub := file.with_suffix(".pyi")).is_file():
        return {}
    lines = (node for node in _parse(stub).body if isinstance(node, ast.ImportFrom) and node.level)
    return {
        alias.name: _origin(line, package) if line.module else f"{package}.{alias.name}"
        for line in lines
        for alias in line.names
    }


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


def _origin(node: ast.ImportFrom, package: str) -> str:
    return resolve_name("." * node.level + (node.module or ""), package)


def _top(module: str) -> str:
    return module.partition(".")[0]


def _is_own(name: str, importer: str) -> bool:
    """Whether a module is the project's or in its importer's package, rather than a library's."""
    return _top(name) in (*_PROJECT, _top(importer))


@cache
def _source_file(module: str) -> Path | None:
    # `dagan` is a namespace, whose packages may lie anywhere. Finding one of them does not import it.
    parts = module.split(".")
    depth = 2 if parts[0] == "dagan" else 1
    spec = find_spec(".".join(parts[:depth]))
    if spec is None or spec.origin is None:
        return None
    path = Path(spec.origin).parent.joinpath(*parts[depth:])
    return next((file for file in (path / "__init__.py", path.with_suffix(".py")) if file.is_file()), None)


@cache
def _module_digest(module: str) -> str | None:
    file = _source_file(module)
    if file is None:
        return None
    templates = sorted(found for pattern in _TEMPLATES for found in file.parent.glob(pattern))
    return hashlib.sha256(b"".join(each.read_bytes() for each in [file, *templates])).hexdigest()


@cache
def _library_version(name: str) -> str | None:
    """Without the build, as in `+cpu`: workers with a GPU must share their keys with a coordinator that has none."""
    try:
        return metadata.version(_DISTRIBUTIONS.get(name, name)).partition("+")[0]
    except metadata.PackageNotFoundError:
        return None

"""Folders that are one table: parts under `column=value` folders as Spark and Hive write them, and Delta tables."""

from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from typing import Any
from urllib.parse import unquote

import pandas as pd
import pyarrow as pa
from fsspec.implementations.local import LocalFileSystem

from dagan_core.scoring.errors import InputError
from dagan_core.scoring.parsing.cells import quote
from dagan_core.tables.batches import files_of, is_delta, is_folder, is_unfinished
from dagan_core.tables.columnar import parquet_batches, to_frames
from dagan_core.tables.files import import_extra, open_bytes, prefix_errors, resolve
from dagan_core.tables.formats import format_of
from dagan_core.tables.untyped import typed_cell

_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
_Part = tuple[str, dict[str, pa.Scalar]]


def read_dataset(folder: str, read_file: Callable[[str], Iterable[pd.DataFrame]]) -> Iterator[pd.DataFrame]:
    """The rows of every part, with their partition columns. `read_file` reads the parts that are not Parquet."""
    if is_delta(folder):
        yield from to_frames(_delta_batches(folder))
        return
    if is_unfinished(folder):
        raise InputError("it is still being written, or its job failed: it has a _temporary folder.")
    if is_folder(f"{folder}/.hoodie"):
        raise InputError("this is a Hudi table, and that format is not read. Export it as Parquet.")
    files = files_of(folder)
    parts = [(_format(file), (file, values)) for file, values in zip(files, _partitions(folder, files), strict=True)]
    for form, run in groupby((part for part in parts if part[0]), key=lambda part: part[0]):
        if form == "parquet":
            yield from to_frames(batch for _, part in run for batch in _parquet_part(part))
            continue
        for _, (file, values) in run:
            with prefix_errors(file):
                for chunk in read_file(file):
                    yield chunk.assign(**{name: value.as_py() for name, value in values.items() if name not in chunk})


def _format(file: str) -> str | None:
    """None for a part of no bytes, which a task that got no rows may leave."""
    with prefix_errors(file), open_bytes(file) as stream:
        return format_of(file, start) if (start := stream.read(8)) else None


def _partitions(folder: str, files: list[str]) -> list[dict[str, pa.Scalar]]:
    """Each file's value in each partition column. A column holds numbers only if all its values plainly are."""
    found = []
    for file in files:
        steps = file.removeprefix(folder.rstrip("/")).split("/")[1:-1]
        if stray := next((step for step in steps if "=" not in step), None):
            raise InputError(
                f"its subfolder {quote(stray)} holds tables, and is not a partition named column=value. "
                "Move it out, or begin its name with _ to leave it out."
            )
        pairs = (map(unquote, step.split("=", 1)) for step in steps)
        found.append({name: None if value in ("", _NULL_PARTITION) else value for name, value in pairs})
    columns = {}
    for name in dict.fromkeys(name for values in found for name in values):
        texts = [values.get(name) for values in found]
        cells = [text and typed_cell(text.title() if text in ("true", "false") else text) for text in texts]
        kinds = {type(cell) for cell in cells if cell is not None}
        columns[name] = pa.array(cells) if kinds <= {int, float} or kinds == {bool} else pa.array(texts)
    return [{name: column[row] for name, column in columns.items()} for row in range(len(files))]


def _parquet_part(part: _Part) -> Iterator[pa.RecordBatch]:
    file, values = part
    with prefix_errors(file), open_bytes(file) as stream:
        for batch in parquet_batches(stream):
            for name, value in values.items():
                if name not in batch.schema.names:
                    batch = batch.append_column(name, pa.repeat(value, len(batch)))
            yield batch


def _delta_batches(folder: str) -> Iterator[pa.RecordBatch]:
    deltalake = import_extra("deltalake", "delta", "a Delta table")
    system, path = resolve(folder)
    try:
        table = deltalake.DeltaTable(path if isinstance(system, LocalFileSystem) else folder)
        protocol = table.protocol()
        if protocol.min_reader_version == 1 or protocol.reader_features == ["timestampNtz"]:
            # The library's own scan gives the newest rows first, and an inbox takes the last rows for the newest.
            yield from (batch for part in _delta_parts(folder, table) for batch in _parquet_part(part))
        else:
            # Only its scan applies deletion vectors and renamed columns. In parallel, its order would vary.
            scan = table.scan(session_config={"datafusion.execution.target_partitions": "1"})
            yield from pa.RecordBatchReader.from_stream(scan)
    except (deltalake.exceptions.DeltaError, pa.ArrowException, OSError) as error:
        raise InputError(f"this Delta table cannot be read: {error}") from error


def _delta_parts(folder: str, table: Any) -> Iterator[_Part]:
    """The files that the log names, oldest first, each with its partition values."""
    added = pa.table(table.get_add_actions(flatten=True))
    added = added.sort_by([("modification_time", "ascending"), ("path", "ascending")])
    partitions = {name: added[f"partition.{name}"] for name in table.metadata().partition_columns}
    for row, path in enumerate(added["path"].to_pylist()):
        file = unquote(path) if "://" in path else f"{folder.rstrip('/')}/{unquote(path)}"
        yield file, {name: values[row] for name, values in partitions.items()}

"""A Parquet file, whose columns keep their own types."""

from pathlib import Path
from uuid import UUID

import pandas as pd
import pyarrow as pa
from pyarrow import parquet


def parquet_table(file: Path) -> tuple[pd.DataFrame, dict[int, pd.Series]]:
    """The columns, indexed by row number, and the levels with no name of an index that pandas stored."""
    with file.open("rb") as content:
        source = parquet.ParquetFile(content)
        uuids = {column.path for column in source.schema if column.logical_type.type == "UUID"}
        stored = source.read()
    table, rows = stored.to_pandas(), pd.RangeIndex(1, len(stored) + 1, name="row")
    levels = [table.index.get_level_values(at) for at in range(table.index.nlevels)]
    unnamed = [level for level in levels if level.name is None and not isinstance(level, pd.RangeIndex)]
    # A named index is a column to everyone but pandas.
    table = table.reset_index([level.name for level in levels if level.name is not None])
    table = table.rename(columns=str).set_axis(rows)
    for name, column in zip(stored.column_names, stored.columns, strict=True):
        if name in table and (name in uuids or column.type == pa.uuid()):
            table[name] = [cell and str(UUID(bytes=cell)) for cell in column.cast(pa.binary(16)).to_pylist()]
        elif name in table and pa.types.is_integer(column.type) and column.null_count:
            table[name] = pd.array(column.to_pylist())  # As floats, long identifiers would merge.
    return table, {number: pd.Series(level, rows) for number, level in enumerate(unnamed, 1)}

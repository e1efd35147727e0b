"""A table as delimited text."""

import re
from typing import Any, TextIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

_CELLS_AT_ONCE = 500_000
# What a spreadsheet would compute: a leading = or @, or a sign that starts anything but a number.
_FORMULA = re.compile(r"\s*([=@]|[-+](?!(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?\Z|\Z))")


def write_delimited(frame: pd.DataFrame, file: TextIO, delimiter: str, line_end: str) -> None:
    """pyarrow's own writer would put quotation marks around every word, and pandas' is ten times slower."""
    columns = [_cells(column, delimiter) for _, column in frame.items()]
    file.write(delimiter.join(_quoted(_inert(name), delimiter) for name in frame) + line_end)
    step = max(1, _CELLS_AT_ONCE // len(columns))
    for start in range(0, len(frame), step):
        cells = [_as_text(column[start : start + step]) for column in columns]
        lines = pc.binary_join_element_wise(*cells, delimiter, null_handling="replace")
        file.write(line_end.join(lines.to_pylist()) + line_end)


def cell_text(cell: Any, column: Any) -> str:
    try:
        return cell.decode() if isinstance(cell, bytes) else str(cell)
    except UnicodeDecodeError as error:
        raise ValueError(
            f"Column {column!r} holds bytes that are not UTF-8 text, such as {cell!r:.60}. Write .parquet, or "
            "copy only another column (--id)."
        ) from error


def _cells(column: pd.Series, delimiter: str) -> pa.Array:
    """Numbers as they are, and all else as the text to write."""
    if column.dtype.kind in "fiu":
        return pa.chunked_array([pa.array(column)]).combine_chunks()
    if isinstance(column.dtype, pd.CategoricalDtype) or column.dtype.kind == "b":
        codes, distinct = pd.factorize(column)
        text = _cells(pd.Series(list(distinct), dtype=object, name=column.name), delimiter)
        return text.take(pa.array(codes, mask=codes < 0))
    if pd.api.types.infer_dtype(column) == "string":
        text = pa.chunked_array([pa.array(column, pa.large_string())]).combine_chunks()
    else:
        cells = column.astype(str) if column.dtype.kind in "mM" else [cell_text(cell, column.name) for cell in column]
        text = pa.array(np.array(cells, object), pa.large_string(), mask=column.isna().to_numpy())
    # Few cells need either treatment, so only those that may are handled one by one.
    special = pc.match_substring_regex(text, rf'^[\s\v\pZ]*[-+=@]|["\r\n{delimiter}]').fill_null(False)
    treated = [_quoted(_inert(cell), delimiter) for cell in text.filter(special).to_pylist()]
    return pc.replace_with_mask(text, special, pa.array(treated, text.type))


def _as_text(cells: pa.Array) -> pa.Array:
    text = cells.cast(pa.string())
    if pa.types.is_floating(cells.type) and pc.any(pc.equal(pc.floor(cells), cells)).as_py():
        # 1.0 and not 1, so that a column reads back as floats whatever its values.
        whole = pc.ascii_is_decimal(pc.ascii_ltrim(text, "-"))
        return pc.if_else(whole, pc.binary_join_element_wise(text, ".0", ""), text)
    return text


def _inert(cell: Any) -> str:
    """CSV has no types, so only an apostrophe keeps a spreadsheet from running text as a formula."""
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else str(cell)


def _quoted(cell: str, delimiter: str) -> str:
    return '"' + cell.replace('"', '""') + '"' if any(mark in cell for mark in f'"\r\n{delimiter}') else cell

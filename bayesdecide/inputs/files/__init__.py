"""Tables to and from the files that people keep them in."""

from .reading import ROW_NAME, read_table
from .writing import require_table_path, write_table

__all__ = ["ROW_NAME", "read_table", "require_table_path", "write_table"]

"""CSV, TSV and xlsx as rows of text, for timed comments and posts alike."""

from pathlib import Path

from kibitz.errors import InputError
from kibitz.formats.sheets import delimited
from kibitz.formats.sheets.table import HeaderTest, HoursAndMinutes, Row, Table
from kibitz.formats.textfile import decode, read_bytes

__all__ = ["SUFFIXES", "HoursAndMinutes", "Row", "Table", "read_table"]

SUFFIXES = (".csv", ".tsv", ".xlsx")


def read_table(path: Path, is_header: HeaderTest) -> Table:
    """A file's table, whatever its suffix. The header shows the delimiter, or the sheet."""
    data = read_bytes(path)
    if data.startswith(b"PK\x03\x04"):
        from kibitz.formats.sheets import workbook  # openpyxl is slow to import

        return workbook.parse(data, path, is_header)
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError(path, "is an .xls workbook, or has a password; save it as plain .xlsx")
    return delimited.parse(decode(data, path), path, is_header)

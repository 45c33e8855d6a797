"""This package reads CSV, TSV and xlsx files as rows of text, for timed comments and for posts."""

from pathlib import Path

from kibitz.errors import InputError
from kibitz.formats.odd_entries import OddEntries
from kibitz.formats.sheets import delimited
from kibitz.formats.sheets.sheet import HeaderTest, HoursAndMinutes, Row, Sheet
from kibitz.formats.textfile import decode, read_bytes

__all__ = ["SUFFIXES", "HoursAndMinutes", "Row", "Sheet", "read_table"]

SUFFIXES = (".csv", ".tsv", ".xlsx")


def read_table(path: Path, is_header: HeaderTest, odd: OddEntries | None = None) -> Sheet:
    """Read a sheet, whatever its suffix. `is_header` picks the header, delimiter and sheet.

    A row with a quote out of place goes to `odd`. Without `odd`, it is an error.
    """
    data = read_bytes(path)
    if data.startswith(b"PK\x03\x04"):
        from kibitz.formats.sheets import workbook  # openpyxl is slow to import

        return workbook.parse(data, path, is_header)
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError(path, "is an .xls workbook, or has a password; save it as plain .xlsx")
    refused = OddEntries()
    sheet = delimited.parse(decode(data, path), path, is_header, odd or refused)
    if refused.counts:
        raise refused.error(path)
    return sheet

"""A table in a web page, which is what many sites' "Export to Excel" saves as .xls."""

import re

from selectolax.lexbor import LexborHTMLParser, LexborNode

from aspectkit.errors import InputError
from aspectkit.features.tables._decoding import TextFile
from aspectkit.features.tables._grid import grid_table
from aspectkit.features.tables._plain_text import BLOCK_EDGE
from aspectkit.features.tables._table import MAX_COLUMNS, Table, check_width, rows_of
from aspectkit.support._console import note

MAX_CELLS = 10_000_000


def _span(cell: LexborNode, name: str) -> int:
    stated = re.match(r"[1-9]\d{0,6}", cell.attributes.get(name) or "")
    return int(stated[0]) if stated else 1


def _grid(source: str, table: LexborNode) -> list[list[str]]:
    """A cell that spans rows gives each its value, and one that spans columns only the first, as in a workbook."""
    rows: list[list[str]] = []
    spanning: dict[int, tuple[str, int]] = {}  # for a column: the text, and the first row that does not get it

    def take_spanning(row: list[str]) -> None:
        while len(row) in spanning and spanning[len(row)][1] > len(rows):
            row.append(spanning[len(row)][0])

    for line in (line for section in table.iter() for line in section.iter() if line.tag == "tr"):
        row: list[str] = []
        take_spanning(row)
        for cell in (cell for cell in line.iter() if cell.tag in ("td", "th")):
            for text in [cell.text().strip(), *[""] * min(_span(cell, "colspan") - 1, MAX_COLUMNS)]:
                spanning[len(row)] = (text, len(rows) + _span(cell, "rowspan"))
                row.append(text)
            take_spanning(row)
            check_width(source, len(row))
        rows.append(row)
        if len(rows) * len(row) > MAX_CELLS:
            raise InputError(f"{source}: over the limit of {MAX_CELLS:,} cells. Save it as CSV.")
    return rows


def html_table(file: TextFile, header_name: str | None = None) -> Table:
    """The page's longest table, with any others that have its header."""
    source = str(file.path)
    page = LexborHTMLParser(BLOCK_EDGE.sub("\n", re.sub(r"[ \t\r\n]+", " ", file.whole())))
    page.strip_tags(["script", "style"])
    grids = [grid for table in page.css("table") if len(grid := _grid(source, table)) > 1]
    if not grids:
        raise InputError(f"{source}: this is a web page with no table in it. Was the download refused?")
    header = max(grids, key=len)[0]
    rows = [row for grid in grids if grid[0] == header for row in grid]
    if others := sum(grid[0] != header for grid in grids):
        note(f"{source}: {others} shorter table(s) with other columns are not read.")
    return grid_table(source, rows_of(rows), header_name)

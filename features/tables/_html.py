"""A table in a web page, which is what many sites' "Export to Excel" saves as .xls."""

import re
from html.parser import HTMLParser

from aspectkit.errors import InputError
from aspectkit.features.tables._decoding import TextFile
from aspectkit.features.tables._grid import grid_table
from aspectkit.features.tables._table import MAX_COLUMNS, Table, check_width
from aspectkit.features.tables._xlsx import MAX_SHEET_CELLS
from aspectkit.support._console import note

_SPACE = re.compile(r"[ \t\r\n]+")
# A bracket that opens no whole tag is text. Python's parser takes quadratic time over a run of them.
_STRAY_BRACKET = re.compile(r"<(?![a-zA-Z/!?][^<>]{0,5000}>)")
_ENDLESS_REFERENCE = re.compile(r"&(?=#\d{10})")
_COMMENT_MARK = re.compile(r"(<!--|-->)")
_ATTRIBUTES = re.compile(r"<([a-zA-Z][\w:]*+)([^<>]*+)>")
_SPAN = re.compile(r"""\b(colspan|rowspan) ?= ?["']?(\d{1,7})""", re.IGNORECASE)


class _Grid:
    """A cell that spans rows gives each its value, and one that spans columns only the first, as in a workbook."""

    def __init__(self, source: str) -> None:
        self.source = source
        self.rows: list[list[list[str]]] = []  # each cell as the pieces of its text
        self.spanning: dict[int, tuple[list[str], int]] = {}  # for a column: the cell, and the last row that gets it
        self.cell: list[str] | None = None

    def start_row(self) -> None:
        self.end_row()
        self.rows.append([])

    def end_row(self) -> None:
        self.cell = None
        if self.rows:
            self._take_spanning()

    def start_cell(self, columns: int, rows: int) -> None:
        if not self.rows:
            self.start_row()
        self._take_spanning()
        self.cell = []
        row = self.rows[-1]
        for cell in [self.cell, *[[]] * (min(columns, MAX_COLUMNS) - 1)]:
            if rows > 1:
                self.spanning[len(row)] = (cell, len(self.rows) + rows - 1)
            row.append(cell)
        check_width(self.source, len(row))

    def _take_spanning(self) -> None:
        row = self.rows[-1]
        while len(row) in self.spanning and self.spanning[len(row)][1] >= len(self.rows):
            cell = self.spanning[len(row)][0]
            row.append(cell)
        if len(self.rows) * len(row) > MAX_SHEET_CELLS // 10:
            raise InputError(f"{self.source}: over the limit of {MAX_SHEET_CELLS // 10:,} cells. Save it as CSV.")


class _Tables(HTMLParser):
    def __init__(self, source: str) -> None:
        super().__init__()
        self.source = source
        self.grids: list[_Grid] = []
        self.open: list[_Grid] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag == "table":
            self.grids.append(_Grid(self.source))
            self.open.append(self.grids[-1])
        elif not self.open:
            return
        elif tag == "tr":
            self.open[-1].start_row()
        elif tag in ("td", "th"):
            spans = {name: int(value or 1) for name, value in attrs}
            self.open[-1].start_cell(spans.get("colspan", 1), spans.get("rowspan", 1))
        elif tag in ("br", "p", "div") and (cell := self.open[-1].cell):
            cell.append("\n")

    def handle_endtag(self, tag: str) -> None:
        if self.open and tag in ("td", "th"):
            self.open[-1].cell = None
        elif self.open and tag == "table":
            self.open.pop().end_row()

    def handle_data(self, data: str) -> None:
        if self.open and self.open[-1].cell is not None and not self.cdata_elem:
            self.open[-1].cell.append(_SPACE.sub(" ", data))


def _tidied(page: str) -> str:
    """Without comments, stray brackets, and attributes other than spans."""
    kept = []
    in_comment = False
    for piece in _COMMENT_MARK.split(page):
        if piece == "<!--" or in_comment:
            in_comment = piece != "-->"
        else:
            kept.append(piece)
    page = _STRAY_BRACKET.sub("&lt;", "".join(kept)).replace("<![", "<!")
    page = _ENDLESS_REFERENCE.sub("&amp;", page)

    def bare(tag: re.Match[str]) -> str:
        spans = "".join(f" {name}={value}" for name, value in _SPAN.findall(tag[2]))
        return f"<{tag[1]}{spans}>"

    return _ATTRIBUTES.sub(bare, page)


def html_table(file: TextFile, header_name: str | None = None) -> Table:
    """The page's longest table."""
    source = str(file.path)
    parser = _Tables(source)
    parser.feed(_tidied(file.whole()) + "</table>")
    grids = [grid for grid in parser.grids if len(grid.rows) > 1]
    if not grids:
        raise InputError(f"{source}: this is a web page with no table in it. Was the download refused?")
    grid = max(grids, key=lambda grid: len(grid.rows))
    if len(grids) > 1:
        note(f"Warning: {source}: only the longest of {len(grids)} tables is read.")
    cells = {id(cell): cell for row in grid.rows for cell in row}  # one that spans rows is joined once
    texts = {key: "".join(cell).strip() for key, cell in cells.items()}
    rows = [[texts[id(cell)] for cell in row] for row in grid.rows]
    return grid_table(source, lambda: enumerate(rows, 1), header_name)

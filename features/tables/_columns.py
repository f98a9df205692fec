"""Which column holds the reviews, which the ids, and which are known to be no aspects."""

import re
from collections.abc import Iterator
from typing import Any

from aspectkit.errors import InputError
from aspectkit.features.tables._names import is_text_name
from aspectkit.features.tables._table import Table, as_text, fold_name
from aspectkit.features.text._text import MAX_CHARACTERS

_ID = re.compile(r"(review_?|comment_?|row_?|评论_?|点评_?)?(id|编号|編號)|index|idx|no\.?|序号|序號")
_DATE = re.compile(
    r"(.*_)?(date|datetime|timestamp|month)|time|day|created(_at)?|.*日期|(评论|评价|点评|发布|消费)?时间|月份"
)
_OTHER = re.compile(
    r"(.*_)?(stars?|ratings?|scores?|id|name|count)|(is|has|num)_.*|unnamed.*|shop|store|restaurant|branch|brand|city"
    r"|region|user|author|source|platform|channel|year|split|fold|likes|votes|vip|member|gender|notes?|remarks?"
    r"|.*(星级|评分|打分|店名|名称|编号)|星|总分|门店|店铺|商家|餐厅|分店|品牌|城市|地区|用户|来源|平台|渠道|年份|点赞数?|会员|性别|备注|是否会员"
)
_NOT_PROSE = re.compile(r"[\W\d_TZ年月日时分秒]*|https?://\S+|[0-9a-fA-F-]{16,}")
_PART_ROWS, _PART_CHARACTERS = 2000, 400_000


def is_date_name(name: str) -> bool:
    return bool(_DATE.fullmatch(fold_name(name)))


def is_metadata_name(name: str) -> bool:
    """Stars, shop, date and the like."""
    folded = fold_name(name)
    return not folded or any(pattern.fullmatch(folded) for pattern in (_ID, _DATE, _OTHER))


def _prose_length(cells: list[str]) -> float:
    """The mean length of the distinct cells that are not numbers, dates or links, if most cells are such."""
    prose = {cell for cell in cells if not _NOT_PROSE.fullmatch(cell)}
    filled = sum(bool(cell.strip()) for cell in cells)
    if not prose or len(prose) < min(filled / 2, 13):
        return 0
    return sum(map(len, prose)) / len(prose) * filled / len(cells)


def text_column(table: Table, named: str | None = None, remembered: str | None = None) -> int:
    """By the user's word, by the name that training saw, by a usual name, or else by the contents."""
    if named:
        return table.index(named)
    if remembered and (found := table.find(remembered)) is not None:
        return found
    candidates = [index for index, name in enumerate(table.columns) if is_text_name(name)]
    if len(table.columns) == 1:
        return 0
    lengths = [_prose_length(cells) for cells in table.sample]
    # A column with a usual name may still hold a verdict or a star rating, beside the real reviews.
    prose = [index for index in candidates if lengths[index] >= 4]
    if prose or (candidates and max(lengths) < 20):
        candidates = prose or candidates
    else:
        fit = [index for index, name in enumerate(table.columns) if lengths[index] >= 4 and not _is_id_or_date(name)]
        candidates = [index for index in fit if 2.5 * lengths[index] > max(lengths[other] for other in fit)]
    if len(candidates) == 1:
        return candidates[0]
    names = [repr(table.columns[index]) for index in candidates]
    cause = f"the reviews could be in {' or '.join(names)}" if names else "no column looks like reviews"
    raise InputError(
        f"{table.source}: {cause}. Name it with --text-column. The columns are {', '.join(table.columns)}."
    )


def _is_id_or_date(name: str) -> bool:
    return bool(_ID.fullmatch(fold_name(name))) or is_date_name(name)


def id_column(table: Table, named: str | None = None) -> int | None:
    if named:
        return table.index(named)
    found = table.find("id")
    usual = (index for index, name in enumerate(table.columns) if _ID.fullmatch(fold_name(name)))
    return next(usual, None) if found is None else found


def checked_review(cell: object, place: str) -> str:
    text = as_text(cell)
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"{place}: the review has {len(text):,} characters, and the limit is {MAX_CHARACTERS:,}.")
    return text


def reviews(table: Table, column: int) -> Iterator[str]:
    for number, cells in table.rows():
        yield checked_review(cells[column], f"{table.source}, row {number}, column {table.columns[column]!r}")


def parts_of(table: Table, column: int) -> Iterator[tuple[list[list[Any]], list[str]]]:
    """Rows with their reviews, a bounded amount at a time."""
    rows, texts, size = [], [], 0
    for _, cells in table.rows():
        rows.append(cells)
        texts.append(as_text(cells[column]))
        size += len(texts[-1])
        if len(rows) >= _PART_ROWS or size >= _PART_CHARACTERS:
            yield rows, texts
            rows, texts, size = [], [], 0
    if rows:
        yield rows, texts

"""The columns that may hold labels: what their names hint at, and what their cells are."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from aspectkit.errors import InputError
from aspectkit.features.corpora._label_words import fold_label, is_sheet_error
from aspectkit.features.tables._columns import ID_NAME
from aspectkit.features.tables._names import name_test
from aspectkit.features.tables._table import Table, as_text, fold_name

MAX_CLASSES = 20
MAX_ASPECTS = 500
SUGGESTIONS = "suggested_labels"  # marks a workbook from `suggest`
LABELLED_BY = "labelled_by"  # from `label`, as in "model: NAME"
Counts = dict[int, Counter[str]]  # for each column, how often it holds each folded label

_OURS = (SUGGESTIONS, LABELLED_BY, "model_checked", "model_read", "kinds", "not_problem")
_ADDED = re.compile(r"(.+)_(gold(_\d+)?|evidence(_start|_end)?|p_.+)")
# Columns whose lists are no labels: a sentence's tokens and mentions, and what `predict` adds to label sets.
is_output_name = name_test(r"tokens|mentions|ranked|evidence|attention|.*_gold(_\d+)?")
# Stars, shop, votes, annotator and the like.
is_bookkeeping_name = name_test(
    r"|(.*_)?(date|datetime|timestamp|month)|time|day|created(_at)?|.*日期|(评论|评价|点评|发布|消费)?时间|月份"
    r"|(.*_)?(stars?|ratings?|scores?|id|name|count)|(is|has|num)_.*|unnamed.*|index_level_\d+|shop|store|restaurant"
    r"|branch|brand|city|region|user|author|source|platform|channel|year|split|fold|likes|vip|member|gender|notes?"
    r"|remarks?|.*(星级|评分|打分|店名|名称|编号)|星|总分|门店|店铺|商家|餐厅|分店|品牌|城市|地区|用户|来源|平台|渠道"
    rf"|年份|点赞数?|会员|性别|备注|是否会员|{ID_NAME.pattern}"
    r"|annotator|annotated_by|completed_by|rater|labell?er|coder|worker|reviewer|lead_time|agreement|confidence"
    r"|useful|funny|cool|helpful(ness)?|(.*_)?(up|down)?votes?|thumbs_?up|verified(_purchase)?|标注(员|人|者)|有用数?"
)
is_rating_name = name_test(r"(overall_)?(stars?|ratings?|scores?)|星级|评分|打分|总分")
is_polarity_name = name_test(
    r"((.*_)?(polari\w{2,4}|sentiments?)(_?(value|label|class|score)s?)?|labels?|verdict"
    r"|.*(情感|情绪)(值|倾向|极性|标签|类别)?|极性|倾向|标签)(_?\d+)?"
)
_SAMPLED_ROWS = 300


def free_columns(table: Table, taken: Iterable[int | None]) -> list[int]:
    """All but the `taken` columns, and those that our own commands write beside the labels."""
    names = set(table.columns)
    excluded = set(taken)
    free = []
    for index, name in enumerate(table.columns):
        added = _ADDED.fullmatch(name)
        if index not in excluded and fold_name(name) not in _OURS and not (added and added[1] in names):
            free.append(index)
    return free


def is_from_predict(table: Table) -> bool:
    """Whether it has the columns that `predict` writes beside its labels, and is no workbook from `suggest`."""
    names = set(table.columns)
    added = [match for name in names if (match := _ADDED.fullmatch(name)) and match[1] in names]
    is_marked = any(match[2] != "evidence" for match in added) or {"labels", "ranked"} <= names
    return (is_marked or "model_checked" in names) and SUGGESTIONS not in names


def label_of(cell: Any) -> str:
    """A cell as a folded label. A failed formula is taken for a blank here, and refused when its column is read."""
    text = as_text(cell)[:100]
    return "" if is_sheet_error(text) else fold_label(text)


def refuse_sheet_errors(table: Table, columns: Sequence[int]) -> None:
    for number, cells in table.rows():
        for column in columns:
            if isinstance(cell := cells[column], str) and is_sheet_error(cell):
                place = f"{table.source}, row {number}, column {table.columns[column]!r}"
                raise InputError(f"{place}: {cell!r} is a spreadsheet's error, and no label. Correct the formula.")


def count_labels(table: Table, columns: Sequence[int]) -> Counts:
    """Columns with too many different cells to be labels drop out on the way."""
    counts: Counts = {index: Counter() for index in columns}
    for _, cells in table.rows():
        if not counts:
            break
        for index, found in list(counts.items()):
            found[label_of(cells[index])] += 1
            if len(found) > 3 * MAX_CLASSES:
                del counts[index]
    return counts


def filled_rows(table: Table, columns: Sequence[int]) -> dict[int, list[list[Any]]]:
    """For each column, the first rows in which it holds anything, however far down those begin."""
    samples: dict[int, list[list[Any]]] = {index: [] for index in columns}
    unfinished = list(columns)
    for _, cells in table.rows():
        for index in unfinished:
            if as_text(cells[index]).strip() not in ("", "[]", "{}"):
                samples[index].append(cells)
        unfinished = [index for index in unfinished if len(samples[index]) < _SAMPLED_ROWS]
        if not unfinished:
            break
    return samples

"""Whether cells hold what people wrote, as against names, codes, numbers and data."""

import re

_LOOKED_AT = 300  # characters of a cell; its kind shows by then
_SENTENCE = re.compile(r".*[，。！].*|.{80,}|(\S+ ){3,}\S+[.!]", re.DOTALL)
_PHRASE = re.compile(r"[，。！？]|[\u3040-\u9fff\u0e00-\u0e7f]{8}|\w[.!?](\s|$)|\w,? \S+ \S+ \w")
_NO_WORDS = re.compile(r"[\W\d_TZ年月日时分秒]*|(https?://|www\.)\S+|[\w.+-]+@[\w.-]+|(?=.*\d)[!-~]{12,}")
_DATA = re.compile(r"""\[[\[(]*\s*[{"']|\{\s*["']""")
_VERDICT = re.compile(
    r"[+-]?[012](\.0)?|y|n|yes|no|true|false|none|n/?a|ok|good|bad|pos|neg|neu|positive|negative|neutral|conflict|mixed"
    r"|(not |un|dis)?(recommend(ed|s)?|verified|satisfied|like[ds]?|mentioned)( (purchase|buyer|review|stay|user))?"
    r"|promoter|passive|detractor|是|否|[好中差]评?|[正负][面向]|中[性立]|一般|未提及|(非常|很|不|已|未)*(推荐|满意|验证)"
)
_QUANTITY = re.compile(
    r"[\d.,+]+ [a-zа-я]+\b.*|[\d.]+个?(秒|分钟|小时|天|周|月|年|晚|人|次|条)前?|.*\b(ago|назад)|(vor|hace|il y a) .*"
)


def is_quantity(cell: str) -> bool:
    """As "107 days", "3 reviews" and "a month ago" are."""
    return bool(_QUANTITY.fullmatch(cell[:_LOOKED_AT]))


def is_verdict(cell: str) -> bool:
    """Whether it is a yes or a no, or a word for praise or blame."""
    return bool(_VERDICT.fullmatch(cell[:_LOOKED_AT].strip().casefold().replace("_", " ")))


def is_data(cell: str) -> bool:
    """Whether it is a list or an object, written out."""
    return bool(_DATA.match(cell)) and cell.endswith(("]", "}"))


def is_phrase(cell: str) -> bool:
    return bool(_PHRASE.search(cell[:_LOOKED_AT]))


def is_sentence(cell: str) -> bool:
    """Whether it is too much of one to be a column's name."""
    return bool(_SENTENCE.fullmatch(cell[:_LOOKED_AT]))


def has_words(cell: str) -> bool:
    """Numbers, dates, links, hashes, and lists or objects written out have none."""
    return not _NO_WORDS.fullmatch(cell[:_LOOKED_AT]) and not is_data(cell)

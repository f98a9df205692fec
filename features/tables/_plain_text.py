"""A review's plain text: without markup, and blank where a site has filled in its words for "nothing written"."""

import re
from typing import Any

from selectolax.lexbor import LexborHTMLParser

from aspectkit.features.tables._table import as_text
from aspectkit.features.text._text import MAX_CHARACTERS

_BLOCKS = "br|p|div|li|tr|h[1-6]|blockquote|hr"
# Any other tag, such as <script> or <sigh>, is what the reviewer typed.
_TAG = rf"(?:/?(?:{_BLOCKS}|[abiu]|em|strong|span|font|[ou]l|table|tbody|t[dh]|html|body)|img(?= \w+=[\"']))"
_ATTRIBUTES = r"""(?:\s+(?!on)[\w:-]++=(?:"[^"<]*+"|'[^'<]*+'|[^\s"'<>]++))*+\s*/?>"""
_ENTITY = r"(?:[a-z]\w{1,8}|#\d{1,7}|#x[\da-f]{1,6});"
_MARKUP = re.compile(rf"<{_TAG}{_ATTRIBUTES}|&{_ENTITY}", re.IGNORECASE)
_NO_MARKUP = re.compile(rf"<(?!{_TAG}{_ATTRIBUTES})|&(?!{_ENTITY})", re.IGNORECASE)
BLOCK_EDGE = re.compile(rf"(?=</?(?:{_BLOCKS})\b)", re.IGNORECASE)
_BBCODE = re.compile(
    r"\[(?:/?(?:[biu*]|h[1-3]|o?list|spoiler|strike|quote|url)|url=[^\s\[\]]*)\]"
)  # Steam's, and forums'
_MOST_ESCAPES = 3  # exports escape what is escaped already, as in &amp;#39;

_LONGEST_PLACEHOLDER = 100
_WRITER = "(this|the) (user|guest|customer|reviewer|buyer|travell?er)"
_WRITING = "(written )?(comment|review|text|feedback|content|answer|response)s?( text)?"
# Matched against a text's words, in lower case, with a space for each run of punctuation.
_PLACEHOLDER = re.compile(
    # Shops.
    r"(此|该|这个|这位|\d+天内)?(用户|买家|顾客|客人|住客|评价方|您)(很懒 ?|仅[评打]分 ?)?(暂时?|还|超时)?"
    "(没有?|未)(及时|主动)?(填写|做出|作出|进行|留下|发表|写)?(任何|文字)?(评[价论语]|点评|内容)(内容)?"
    "( ?(系统)?(默认|自动)(好评|评价))?"
    r"|(系统)?(默认|自动)(好评|评[价论])|[此该]用户觉得商品(非常好|不错|很好)( 给出了?\w{2,4}好评)?"
    "|(暂无|无|没有|未填写?)(文字)?(评[价论语]|点评)?(内容)?"
    "|(这个|这位|该|此)(用户|顾客|人|家伙)很懒 什么[都也]没有?(写|留下)"
    # Hotel and map sites.
    f"|no (positive|negative)|(there (are|is) )?no {_WRITING}( (available|provided|given|left))?( for this review)?"
    f"|{_WRITER} (didn t|did not|has not|hasn t) (leave|left|write|written|provide) (an? |any )?{_WRITING}"
    f"( and has left just a rating)?|{_WRITER} (only left|left only) a rating|rating only"
    "|the (host|guest|reservation) .* this is an automated posting|(es gibt )?keine kommentare?( für diese bewertung)?"
    "|(sin|esta entrada no tiene) comentarios?|aucun commentaire|nessun commento|(コメント|特に)?なし"
    # Survey tools.
    "|跳过|未[作回]答|n a|none|nil|not (applicable|answered|provided)|(respondent )?skipped( this question)?"
)
_PLACEHOLDER_MARK = re.compile(r"[(\[（【<](空|blank|empty|deleted|removed)[)\]）】>]|-(99|77|66|3|2)", re.IGNORECASE)


def _without_markup(text: str) -> str:
    page = _NO_MARKUP.sub(lambda mark: "&lt;" if mark[0] == "<" else "&amp;", text)
    lines = LexborHTMLParser(BLOCK_EDGE.sub("\n", page)).text().replace("\xa0", " ").split("\n")
    return "\n".join(filter(None, map(str.strip, lines)))


def _is_placeholder(text: str) -> bool:
    """Whether it is what a shop, a hotel site or a survey tool writes where nobody has written anything."""
    if len(text) > _LONGEST_PLACEHOLDER:
        return False
    words = " ".join(re.findall(r"\w+", text.casefold()))
    return bool(_PLACEHOLDER.fullmatch(words) or _PLACEHOLDER_MARK.fullmatch(text.strip()))


def review_text(cell: Any) -> str:
    """Text without markup stays as it is, character for character. So does text past the limit, to be refused."""
    text = as_text(cell)
    if len(text) > MAX_CHARACTERS:
        return text
    for _ in range(_MOST_ESCAPES):
        if "[/" in text and _BBCODE.search(text):
            text = _BBCODE.sub(lambda tag: "<br>" if "h" in tag[0][:3] or "*" in tag[0] else "", text)
        if not _MARKUP.search(text):
            break
        text = _without_markup(text)
    return "" if _is_placeholder(text) else text

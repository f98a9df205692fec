"""XML: the layouts of SemEval 2014 to 2016 and MAMS, and any other document as nested records."""

from collections import Counter
from typing import Any
from xml.etree.ElementTree import Element

from defusedxml import ElementTree

from aspectkit.errors import InputError
from aspectkit.features.tables._decoding import TextFile
from aspectkit.features.tables._json import document_table
from aspectkit.features.tables._nested import OWN_TEXT
from aspectkit.features.tables._table import Table, record_table

_OPINIONS = ("Opinion", "aspectCategory")


def xml_table(file: TextFile, part: str | None = None) -> Table:
    source = str(file.path)
    text = file.whole().lstrip()
    try:
        root = ElementTree.fromstring(text)
    except (ElementTree.ParseError, ValueError) as error:
        raise InputError(f"{source}: not readable XML ({error}).") from None
    if root.tag == "{urn:schemas-microsoft-com:office:spreadsheet}Workbook":
        raise InputError(f"{source}: this is Excel 2003's XML. Open it in a spreadsheet, and save it as .xlsx or CSV.")
    if records := _semeval_records(root):
        return record_table(source, lambda: enumerate(records, 1))
    if not len(root):
        raise InputError(f"{source}: there is no <sentence> element, nor a list of records.")
    counts = ((parent.tag, Counter(child.tag for child in _children(parent))) for parent in root.iter() if len(parent))
    repeated = {(parent, tag) for parent, tags in counts for tag, count in tags.items() if count > 1}
    while len(root) == 1 and len(root[0]):
        root = root[0]
    try:
        return document_table(source, _value(root, repeated), part)
    except RecursionError:
        raise InputError(f"{source}: its elements are nested hundreds deep.") from None


def _pairs(parent: Element) -> list[list[str | None]]:
    """A test file of phase B gives categories without their polarities."""
    return [
        [child.get("category"), child.get("polarity")] for child in parent.iterfind("*/*") if child.tag in _OPINIONS
    ]


def _text(sentence: Element) -> str:
    return sentence.findtext("text", sentence.text or "")


def _semeval_records(root: Element) -> list[dict[str, Any]]:
    """A record for each sentence, or for each review where the opinions are on whole reviews."""
    reviews = list(root.iter("Review"))
    records: list[dict[str, Any]] = []
    on_reviews = any(map(_pairs, reviews))
    review_ids: dict[Element, str | None] = {}
    for review in reviews:
        sentences = review.findall("sentences/sentence") or review.findall("sentence")
        review_ids.update(dict.fromkeys(sentences, review.get("rid")))
        if on_reviews:
            text = " ".join(map(_text, sentences))
            records.append({"id": review.get("rid"), "text": text, "opinions": _pairs(review)})
    if not on_reviews:
        for sentence in root.iter("sentence"):
            ids = {"id": sentence.get("id"), "review_id": review_ids.get(sentence)}
            records.append(ids | {"text": _text(sentence), "opinions": _pairs(sentence)})
    used = {"text"} | {key for record in records for key, value in record.items() if value}
    return [{key: value for key, value in record.items() if key in used} for record in records]


def _local_name(name: str) -> str:
    return name.rpartition("}")[2]


def _children(parent: Element) -> list[Element]:
    """Atom feeds give a text twice, plain and as HTML."""
    plain = {child.tag for child in parent if child.get("type") != "html"}
    return [child for child in parent if child.get("type") != "html" or child.tag not in plain]


def _value(element: Element, repeated: set[tuple[str, str]]) -> Any:
    """As JSON would have it. A tag that is `repeated` within any such parent is a list in all of them."""
    value: dict[str, Any] = {_local_name(name): text for name, text in element.attrib.items()}
    if not len(element) or (element.text or "").strip():
        text = "".join(element.itertext())
        return value | {OWN_TEXT: text} if value else text
    lists: dict[str, list[Any]] = {}
    for child in _children(element):
        if (element.tag, child.tag) in repeated:
            lists.setdefault(_local_name(child.tag), []).append(_value(child, repeated))
        else:
            value[_local_name(child.tag)] = _value(child, repeated)
    return value | lists

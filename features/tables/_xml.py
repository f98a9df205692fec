"""XML: the layouts of SemEval 2014 to 2016 and MAMS, and plain lists of records."""

from collections import Counter
from typing import Any
from xml.etree.ElementTree import Element

from defusedxml import ElementTree

from aspectkit.errors import InputError
from aspectkit.features.tables._decoding import TextFile
from aspectkit.features.tables._table import Table, record_table

_OPINIONS = ("Opinion", "aspectCategory")


def xml_table(file: TextFile) -> Table:
    source = str(file.path)
    text = file.whole().lstrip()
    try:
        root = ElementTree.fromstring(text)
    except (ElementTree.ParseError, ValueError) as error:
        raise InputError(f"{source}: not readable XML ({error}).") from None
    if root.tag == "{urn:schemas-microsoft-com:office:spreadsheet}Workbook":
        raise InputError(f"{source}: this is Excel 2003's XML. Open it in a spreadsheet, and save it as .xlsx or CSV.")
    records = _semeval_records(root) or _plain_records(root)
    if not records:
        raise InputError(f"{source}: there is no <sentence> element, nor a list of records.")
    return record_table(source, lambda: enumerate(records, 1))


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


def _plain_records(root: Element) -> list[dict[str, Any]]:
    """The commonest children of the root, or of a wrapper in it, with their attributes and children as cells."""
    parent = max([root, *root], key=lambda element: sum(len(child) + len(child.attrib) > 0 for child in element))
    if not len(parent):
        return []
    tag = Counter(child.tag for child in parent).most_common(1)[0][0]
    records = []
    for element in parent:
        if element.tag != tag:
            continue
        record = {_local_name(name): value for name, value in element.attrib.items()}
        record |= {_local_name(child.tag): "".join(child.itertext()) for child in element}
        if not len(element):
            record.setdefault("text", element.text or "")
        records.append(record)
    return records

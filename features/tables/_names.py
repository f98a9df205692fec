"""What a column's name suggests. Names are hints, which `_columns` weighs against what the cells hold."""

import re
from collections.abc import Callable
from enum import IntEnum
from functools import lru_cache

from aspectkit.features.tables._table import fold_name

PARENT = "parent_"  # starts a column that a review has from its shop or page, and could be taken for its own
SOURCE_FILE = "source_file"  # names each row's file, where several are read as one
_LONGEST_NAME = 200  # a longer cell is no name, and is not worth matching


def name_test(pattern: str) -> Callable[[str], bool]:
    """A test of whether a column's whole name, folded, fits the pattern."""
    compiled = re.compile(pattern)
    return lambda name: len(name) <= _LONGEST_NAME and bool(compiled.fullmatch(fold_name(name)))


is_text_name = name_test(
    r"content|texts?|sentence|body|feedback|(customer_?|user_?)?(review|comment)s?(_?(body|text|content))?"
    r"|(用户|顾客)?(评论|评价|点评|評論|評價|點評|留言)(内容|內容|文本|正文|详情)?|内容|內容|文本|正文|评语"
)
_LIKELY = re.compile(
    r"(^|_)(contents?|texts?|sentences?|body|feedback|reviews?|comments?|verbatims?)(_?(original|raw|full|plain|display|html|rendered|\d+))?$"
    r"|(^|_)(review|comment)s?_(description|details?|message)$"
    r"|^(review_)?(pros|cons|(dis)?liked)$"
    r"|^(texto|texte|comentarios?|commentaires?|kommentar|reseña|avis|bewertung|レビュー|리뷰|отзыв)$"
    r"|(评论|评价|点评|評論|評價|點評|留言|内容|內容|文本|正文|反馈|意见|初评|追评|优点|缺点|最不?满意)$"
)
_DERIVED = re.compile(r"(^|_)(title|headline|heading|summary|translat[a-z]+|response)(_|$)|标题|摘要|翻译|译文")
_MINOR = re.compile(
    r"(^|_)(subject|notes?|remarks?|answer|description|about|tags?|products?|items?|dish(es)?|menu|location)(_|$)"
    r"|备注|简介|介绍|商品|宝贝|菜品|套餐|标签|规格"
)
_UNLIKELY = re.compile(
    rf"^{PARENT}|(^|_)(reply|replies|response_from"
    r"|(owner|merchant|seller|business|hotel|host|property|developer|manage[a-z]+)_(response|answer|comment))(_|$)"
    r"|(^|_)(id|idx|index|name|username|author|address|url|link|email|agent|evidence|annotations)$"
    r"|(^|_)(date|datetime|time|timestamp|day|month|created|at)$"
    r"|^(shop|store|restaurant|branch|brand|city|user|reviewer|门店|店铺|商家|餐厅|分店|品牌|城市|用户)$"
    r"|回复|回覆|掌柜解释|(地址|链接|名称|店名|昵称|用户名|编号|序号|日期|时间|月份)$"
)
_BUSINESS = re.compile(
    r"(^|_)(shop|store|branch|outlet|restaurant|hotel|property|listing|business|merchant|venue|place|poi|site|location"
    r"|company|clinic|hospital|dealer|seller|product|item|sku|asin|app|course)s?(_|id|name|no|$)"
    rf"|^{PARENT}(name|title|id)$|店|商家|商户|餐厅|网点|商品|产品|车型"
)
_SITE = re.compile(
    r"(^|_)(source|(web)?site|platform|channel|provider|portal|origin|ota)(_?(name|file))?$|来源|平台|渠道|网站"
)
_WORD_BREAK = re.compile(r"(?<=[a-z])(?=[A-Z])|[./:#@()（）]")


class Hint(IntEnum):
    """How strongly a name suggests that its column holds the reviews."""

    UNLIKELY = 0  # owner_reply, address
    MINOR = 1  # title, translation
    NONE = 2
    LIKELY = 3  # likedText, 顾客反馈
    USUAL = 4  # text, 评论


@lru_cache(maxsize=4096)
def name_words(name: str) -> str:
    """The folded name with `_` between its words, so that `reviews.likedText` is `reviews_liked_text`."""
    return fold_name(_WORD_BREAK.sub("_", name[:_LONGEST_NAME]))


def is_business_name(name: str) -> bool:
    """Whether its column says what is reviewed: a shop, a product or the like."""
    return bool(_BUSINESS.search(name_words(name)))


def is_site_name(name: str) -> bool:
    """Whether its column says where a review was posted."""
    return bool(_SITE.search(name_words(name)))


@lru_cache(maxsize=4096)
def text_hint(name: str) -> Hint:
    if is_text_name(name):
        return Hint.USUAL
    words = name_words(name)
    if _UNLIKELY.search(words):
        return Hint.UNLIKELY
    if _LIKELY.search(words) and not _DERIVED.search(words):
        return Hint.LIKELY
    return Hint.MINOR if _DERIVED.search(words) or _MINOR.search(words) else Hint.NONE

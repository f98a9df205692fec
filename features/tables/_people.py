"""Which columns name people or say how to reach them, by their names and by their cells."""

import re
from collections.abc import Sequence

from aspectkit.features.tables._names import is_business_name, name_words
from aspectkit.features.tables._table import Table

_WRITER = (
    r"user|author|reviewer|customer|member|guest|buyer|profile|nick|respondent"
    r"|用户|用戶|顾客|会员|买家|作者|评论[人者]|评价[人者]"
)
_USER = re.compile(rf"(.*_|评论|评价)?({_WRITER})_?(id|name|nickname|no|编号|名称?|昵称|账号)?|uid|昵称|姓名|name")
_PERSON = re.compile(
    rf"{_WRITER}|(^|_)(uid|e?mail|contact|tel|ip|account|login|handle|who|from|by|sender|person|client|patient|student"
    r"|(first|last|full|sur|display)_?name|agent|employee|staff|waiter|server|driver|manager|doctor)(_?(name|id))?$"
    r"|昵称|姓名|手机号|电话|邮箱|联系|微信|账号|提交[人者]|服务员$|店员|店长|骑手|司机|客服$"
)
_EMAIL = re.compile(r"[\w.+*-]{1,64}@[\w-]+\.\w")
_SURNAMES = "王李张刘陈杨黄赵吴周徐孙马朱胡郭何高林罗郑梁谢宋唐许韩冯邓曹彭曾肖田董袁潘于蒋蔡余杜叶程苏魏吕丁"
_PERSONAL = re.compile(
    r"\+?(?:[\d*][ ().-]{0,2}|\(){7,15}|(\d{1,3}\.){3}\d{1,3}"  # a phone number, or a computer's address
    r"|@\w+|wxid_\w+|(?i:user|用户|匿名用户)_?\d+|\w{0,3}\*+\w{0,3}"  # a handle, or a masked name
    r"|(Mrs?|Ms|Miss|Dr)\.? .+|[A-Z][a-z]+ [A-Z]\.|[A-Z]\. ?[A-Z][a-z]+|\w{1,2}(先生|女士|小姐)"
    rf"|[{_SURNAMES}][\u4e00-\u9fff]{{1,2}}(?<![色店市州款型版])"
)
_FULL_NAME = re.compile(r"[A-Z][a-zà-ÿ]+(?: [A-Z][a-zà-ÿ.]*)? ([A-Z][A-Za-zà-ÿ'-]+)")
_LONGEST_NAME = 100


def user_column(table: Table) -> int | None:
    """Who wrote each review. An id is preferred to a name, which two people may share."""
    users = [index for index, name in enumerate(table.columns) if _USER.fullmatch(name_words(name))]
    filled = [index for index in users if any(table.sample[index])]
    return min(filled, key=lambda index: not name_words(table.columns[index]).endswith("id"), default=None)


def holds_people(name: str, values: Sequence[str], is_place: bool) -> bool:
    """`values` are the column's different cells. Places and shops may be named like people, or have long ids."""
    if _PERSON.search(name_words(name)) or any(_EMAIL.search(value[:_LONGEST_NAME]) for value in values):
        return True
    if is_place or is_business_name(name):
        return False
    personal = sum(bool(_PERSONAL.fullmatch(value[:_LONGEST_NAME])) for value in values)
    # Unlike the last words of "Double Room" and "Single Room", surnames seldom repeat.
    surnames = {match[1] for value in values if (match := _FULL_NAME.fullmatch(value[:_LONGEST_NAME]))}
    return personal + len(surnames) > 0.6 * len(values)

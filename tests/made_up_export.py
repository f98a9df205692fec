"""A chain's export as scrapers save them, for the `model` fixture: blank ratings, copies and many years."""

import datetime
import random

from support import MARKUP

HEADER = ["店铺", "用户id", "星级", "评论", "时间"]
FORMULA = "=HYPERLINK(1)"
SHOPS = ["1", "2", MARKUP, FORMULA]
CLAUSES = {
    "口味": (["菜很好吃", "味道很棒"], ["菜很难吃", "味道糟糕"]),
    "服务": (["店员热情", "招待周到"], ["店员冷漠", "招待粗鲁"]),
    "价格": (["价钱便宜", "收费实惠"], ["价钱昂贵", "收费离谱"]),
}
ILLNESS = ["吃完就拉肚子", "回家以后拉肚子", "半夜一直拉肚子", "朋友吃完也拉肚子了"]
REVIEWS = 1200
BLANKS = 300
COPIES = 100


def complaint_chance(aspect, shop, day):
    """Shop 1 had bad food long ago. Another shop's staff turned rude in the last quarter."""
    if aspect == "口味" and shop == "1" and day.year < 2020:
        return 0.8
    if aspect == "服务" and shop == MARKUP and day >= datetime.date(2024, 10, 1):
        return 0.8
    return 0.08


def export_rows():
    """Newest first."""
    rng = random.Random(0)
    rows = []
    for number in range(REVIEWS + BLANKS):
        day = datetime.datetime(2024, 12, 20, 12, tzinfo=datetime.UTC) - datetime.timedelta(2500 * rng.random() ** 2.5)
        shop = rng.choice(SHOPS)
        complaints = {aspect: rng.random() < complaint_chance(aspect, shop, day.date()) for aspect in CLAUSES}
        parts = [rng.choice(CLAUSES[aspect][bad]) for aspect, bad in complaints.items() if bad or rng.random() < 0.6]
        parts.append(f"😋第{number}号客人")
        stars = 5 - sum(complaints.values())
        if number % 50 == 0:
            parts.append(rng.choice(ILLNESS))
            stars = 1
        if number % 7 == 0:
            parts.append(f"</script>{MARKUP}")
        rng.shuffle(parts)
        text = "。".join(parts) if number < REVIEWS else ""
        rows.append([shop, number, 10 * stars, text, int(1000 * day.timestamp())])
    rows += rows[:COPIES]
    return sorted(rows, key=lambda row: -row[-1])

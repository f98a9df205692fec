"""Rebuilds the bundled sample from the clauses below, which a language model wrote and labelled.

The reviews are these clauses drawn at random, so they are far easier than real ones. Shops and dates are invented.
"""

import random
from pathlib import Path

from aspectkit.features.labels._schema import OFFICIAL
from aspectkit.features.tables._writers import table_writer
from aspectkit.support._storage import write_text

FOLDER = Path(__file__).resolve().parents[1] / "pipeline" / "sample"

# A line for each official aspect, in order: negative / neutral / positive clauses.
CLAUSES = """
交通很不方便|离地铁站太远了|附近连公交都没有 / 交通一般吧|下了地铁还要走十分钟 / 交通很方便|出了地铁口就到|门口就有公交站
离商圈很远|周围很荒凉没有商场 / 离商圈不算远也不算近|到商业街还有一段路 / 就在商圈中心|楼下就是大商场|紧挨着步行街
位置太难找了|绕了三圈才找到门|招牌藏得太隐蔽 / 位置不算太好找|跟着导航勉强能找到 / 位置很好找|招牌非常醒目|一眼就看到店门
排队排了两个小时|等位等得太久了|叫号慢得让人心烦 / 排队等了一会儿|等位时间还能接受 / 完全不用排队|到了就有位子|很快就叫到号了
服务员态度很差|叫了半天没人理|店员一直板着脸 / 服务态度一般|服务员不冷不热 / 服务员很热情|店员照顾得很周到|服务态度特别好
停车太难了|根本没有停车位|停车费贵得吓人 / 停车位不算多|停车还凑合 / 停车很方便|有免费停车场|车位很充足
上菜太慢了|催了三次菜还没上|一道菜等了四十分钟 / 上菜速度一般|上菜不快不慢 / 上菜很快|刚点完菜就上齐了|出餐速度很快
价格太贵了|人均三百有点离谱|菜价高得吓人 / 价格适中|人均八十左右|价位中等 / 价格很便宜|人均三十很实惠|菜价很亲民
性价比很低|完全不值这个价|这钱花得不划算 / 性价比一般|性价比还凑合 / 性价比很高|真是物超所值|这顿吃得很划算
优惠券居然不能用|团购的限制太多|说好的折扣没有兑现 / 用了一张团购券|折扣力度一般 / 团购优惠很大|会员直接打五折|还送了代金券
装修很破旧|墙皮都掉了|装潢又土又暗 / 装修比较普通|装潢中规中矩 / 装修很有格调|店里布置得很温馨|装潢非常漂亮
店里太吵了|嘈杂得听不见说话|隔壁桌闹哄哄的 / 店里稍微有点吵|声音不算太大 / 店里很安静|环境清静适合聊天|一点都不吵
座位太挤了|店面小得转不开身|桌子挨得太近 / 店面不大不小|空间还算够用 / 空间很宽敞|座位之间很宽松|大厅又大又开阔
桌子油腻腻的很脏|碗里有头发|地上到处是垃圾 / 卫生一般|卫生状况还过得去 / 店里很干净|餐具干净整洁|卫生做得很好
分量太少了|一盘只有几口|两个人根本吃不饱 / 分量一般|菜量不多不少 / 分量很足|满满一大盘|菜量大得吃不完
味道很难吃|红烧肉又咸又柴|鱼一点都不新鲜 / 味道一般|口味中规中矩|汤的味道还行吧 / 味道很好吃|烤鸭又香又脆|虾仁特别鲜美
摆盘很难看|菜的卖相很差|颜色黑乎乎的没食欲 / 卖相一般|摆盘比较普通 / 摆盘很精致|菜的卖相很好|甜品颜值很高
不推荐这道菜|招牌菜千万别点|大家不要点酸菜鱼 / 招牌菜可点可不点|这道菜谈不上推荐 / 强烈推荐招牌菜|小笼包是必点的|推荐大家尝尝烤鱼
总体很失望|整体体验很糟糕|这顿饭吃得很生气 / 总体一般|整体感觉还过得去 / 总体很满意|整体体验非常棒|这顿饭吃得很开心
再也不会来了|不会有下次了|以后肯定不来 / 下次来不来再说吧|路过也许会再来 / 下次还会再来|以后会经常来|已经想带家人再来了
"""
OPENINGS = (
    "周末和朋友来吃饭",
    "中午和同事一起来的",
    "第一次来这家店",
    "下班顺路过来",
    "带孩子来吃晚饭",
    "看了评价才来的",
)
SHOPS = ("一号店", "二号店", "三号店", "四号店")
TASTE, SPEED, CLEANNESS = (
    OFFICIAL.aspects.index(n) for n in ("dish_taste", "service_serving_speed", "environment_cleaness")
)


def review(rng: random.Random) -> tuple[str, list[int], str, str]:
    """Text, labels, shop and date. One shop is dirty and another slows down, so the report has something to find."""
    shop, month, mood = rng.choice(SHOPS), rng.randint(1, 6), rng.choice([(1, 2, 7), (1, 2, 7), (4, 3, 3)])
    faults = {CLEANNESS: shop == SHOPS[2], SPEED: shop == SHOPS[1] and month > 3}
    labels, parts = [-2] * len(OFFICIAL.aspects), []
    for aspect, line in enumerate(CLAUSES.strip().splitlines()):
        faulty = faults.get(aspect) and rng.random() < 0.6
        if faulty or rng.random() < (0.8 if aspect == TASTE else 0.22):
            labels[aspect] = -1 if faulty else rng.choices([-1, 0, 1], mood)[0]
            parts.append(rng.choice(line.split(" / ")[labels[aspect] + 1].split("|")))
    rng.shuffle(parts)
    text = "".join(part + rng.choice(["，", "，", "。", "！", "\n"]) for part in [rng.choice(OPENINGS), *parts])
    return text[:-1] + "。", labels, shop, f"2025-{month:02}-{rng.randint(1, 28):02}"


def main() -> None:
    rng = random.Random(2018)
    for name, rows in (("train", 240), ("valid", 60), ("test", 60), ("testa", 60)):
        with table_writer(FOLDER / f"{name}.csv", ["id", "content", *OFFICIAL.aspects]) as write:
            for number in range(rows):
                text, labels, _, _ = review(rng)
                write([number, f'"{text}"', *([None] * len(labels) if name == "testa" else labels)])
    with table_writer(FOLDER / "reviews.csv", ["shop", "date", "review"]) as write:
        for text, _, shop, date in (review(rng) for _ in range(600)):
            write([shop, date, text])
    write_text(FOLDER / "unlabelled.txt", "".join(review(rng)[0].replace("\n", "。") + "\n" for _ in range(300)))
    with table_writer(FOLDER / "topics.jsonl", ["text", "labels"]) as write:
        for text, labels, _, _ in (review(rng) for _ in range(240)):
            write([text, [aspect for aspect, label in zip(OFFICIAL.aspects, labels, strict=True) if label == -1]])


if __name__ == "__main__":
    main()

"""A review's plain text."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from aspectkit.features.tables._plain_text import review_text


@pytest.mark.parametrize(
    ("cell", "text"),
    [
        ("It wasn&#39;t hot.<br />Fish &amp; chips &hellip;", "It wasn't hot.\nFish & chips …"),
        ("It wasn&amp;#39;t hot.&lt;br&gt;Slow", "It wasn't hot.\nSlow"),
        ('<p class="a">Cold&nbsp;<b>soup</b></p><P>Price <3, tip > 5</P>', "Cold soup\nPrice <3, tip > 5"),
        ('太咸<img src="a.png" alt="">，<a href="/x?a=1&b=2">别来</a>&#x3002;', "太咸，别来。"),
        ("[h1]Pros[/h1][list][*][b]Fun[/b] [笑][/list]", "Pros\nFun [笑]"),
        ("<sigh> B&B &amp; R&D &copy=1", "<sigh> B&B & R&D &copy=1"),
    ],
)
def test_markup_is_read_as_a_browser_shows_it(cell, text):
    assert review_text(cell) == review_text(text) == text


@pytest.mark.parametrize(
    "text",
    [
        *("<script>alert(1)</script><img src=x onerror=alert(1)>", "a<b and c>d", " two\r\n\r\nlines ", "R&D; fine"),
        *(
            "NA",
            "null",
            "666",
            "Deleted",
            "Empty",
            "好评",
            "没有停车位",
            "None of the staff helped",
            "No positive points",
        ),
    ],
)
def test_other_text_stays_as_it_was_typed(text):
    assert review_text(text) == text


@pytest.mark.parametrize(
    "cell",
    [
        *(
            "此用户没有填写评价。",
            "此用户没有填写评论!",
            "评价方未及时做出评价,系统默认好评!",
            "系统默认好评",
            "该用户未填写文字评价",
        ),
        *(
            "用户未点评，系统默认好评",
            "(空)",
            "（跳过）",
            "无",
            "N/A",
            "[deleted]",
            "-99",
            "No Negative",
            " No Positive ",
        ),
        *("There are no comments available for this review", "This guest didn’t leave a comment."),
        *(
            "The user didn't write a review, and has left just a rating.",
            "(no comment)",
            "15天内买家未作出评价",
            "The host canceled this reservation 3 days before arrival. This is an automated posting.",
        ),
    ],
)
def test_words_for_nothing_written_are_no_text(cell):
    assert review_text(cell) == ""


@given(
    st.lists(st.sampled_from(["<b>", "</p>", "<", ">", "&amp;", "&#0;", "&#xd800;", "a", " ", "\n", "好"]), max_size=8)
)
def test_plain_text_is_plain(pieces):
    text = review_text("".join(pieces))
    assert review_text(text) == text

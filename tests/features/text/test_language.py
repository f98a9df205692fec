import pytest

from aspectkit.features.text._language import CHINESE, ENGLISH, OTHER, language_code, language_of

IN_ENGLISH = ["The soup was cold and the waiter rude.", "Great battery, but it scratches easily.", "Awful!"]
IN_CHINESE = ["汤是凉的，服务员态度也不好。", "iPhone 的电池很耐用", "湯很好喝", "ok"]
IN_SPANISH = ["La sopa estaba fría y no me gustó el servicio.", "Muy buena relación calidad precio."]


@pytest.mark.parametrize(
    ("texts", "language"),
    [
        (IN_ENGLISH, ENGLISH),
        ([text.upper() for text in IN_ENGLISH], ENGLISH),
        (["Nice hotel", "Fast delivery, cheap price", "Love it"], ENGLISH),
        (["Muy bueno", "Mal servicio"], OTHER),
        (IN_CHINESE, CHINESE),
        (IN_SPANISH, OTHER),
        (["Die Suppe war kalt, was in dem Laden so ist."], OTHER),
        (["De soep was koud en de bediening is traag."], OTHER),
        (["料理は美味しかったが、店員の態度が悪い。"], OTHER),
        (["接客態度最悪、二度と行かない", "値段相応の味。駐車場完備"], OTHER),
        (["국이 식었고 직원이 불친절해요"], OTHER),
        (IN_ENGLISH + IN_SPANISH, OTHER),
        (IN_ENGLISH + IN_CHINESE, OTHER),
        (IN_ENGLISH * 20 + IN_SPANISH, ENGLISH),
        (["", "😊\ud83d"], OTHER),
        ([], OTHER),
    ],
)
def test_the_language_is_that_of_most_of_the_text(texts, language):
    assert language_of(texts) == language


def test_the_code_is_that_of_the_commonest_language():
    assert [language_code(texts) for texts in (IN_SPANISH * 2 + IN_ENGLISH, IN_CHINESE, ["😊"])] == ["es", "zh", "en"]

"""Every name, argument, option, setting and route of the last release is still there, or the changelog says why not."""

import re

from support import ROOT
from surface import surface

RELEASED = ROOT / "tests" / "released"


def lines(name):
    return set((RELEASED / name).read_text(encoding="utf-8").splitlines())


def test_nothing_released_has_gone_but_the_listed_removals():
    assert sorted(lines("0.3.txt") - surface()) == sorted(lines("removed.txt"))


def test_the_changelog_names_each_setting_that_has_gone():
    changelog = (ROOT / "CHANGELOG.md").read_text(encoding="utf-8")
    settings = {match[1] for line in lines("removed.txt") if (match := re.match(r"setting (\S+)", line))}
    assert [key for key in sorted(settings) if key not in changelog] == []

"""Every name, argument, option, setting and route of every release is still there."""

import pytest
from support import ROOT
from surface import surface


@pytest.mark.parametrize("release", sorted((ROOT / "tests" / "released").iterdir()), ids=lambda path: path.stem)
def test_nothing_released_has_gone(release):
    released = set(release.read_text(encoding="utf-8").splitlines())
    assert len(released) > 500
    assert sorted(released - surface()) == []

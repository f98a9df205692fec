"""Which torch `run.sh` installs."""

import runpy

import pytest
from support import ROOT

build = runpy.run_path(ROOT / "scripts" / "choose_torch.py")["build"]


@pytest.mark.parametrize(
    ("cards", "expected"),
    [
        ([], "cpu"),
        ([(9.0, 580)], "cu130"),
        ([(7.0, 580)], "cu126"),
        ([(8.6, 550)], "cu126"),
        ([(8.6, 590), (6.1, 590)], "cu126"),
    ],
)
def test_the_build_suits_the_cards_and_the_driver(cards, expected):
    assert build("Linux", "x86_64", cards) == expected


def test_macs():
    assert build("Darwin", "arm64", []) == "pypi"
    with pytest.raises(SystemExit, match="Intel Macs"):
        build("Darwin", "x86_64", [])

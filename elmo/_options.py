"""The shape of a biLM."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Options:
    """`filters` is (width in bytes, count) pairs. Without `projected`, `cell` equals `width` and nothing is clipped."""

    width: int
    cell: int
    filters: tuple[tuple[int, int], ...]
    highways: int
    projected: bool = True
    layers: int = 2
    character_width: int = 16
    cell_clip: float = 3.0
    projection_clip: float = 3.0
    activation: str = "relu"


_PUBLISHED_FILTERS = ((1, 32), (2, 32), (3, 64), (4, 128), (5, 256), (6, 512), (7, 1024))

SIZES = {
    "original": Options(512, 4096, _PUBLISHED_FILTERS, highways=2),
    "small": Options(128, 1024, _PUBLISHED_FILTERS, highways=1),
    # A Chinese character is three bytes. With no projection, the LSTMs stay on torch's fused CPU kernel.
    "cpu": Options(96, 96, ((3, 128), (4, 64), (6, 64)), highways=1, projected=False),
}

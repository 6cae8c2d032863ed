"""A colour for each of any number of series. This loads no Matplotlib."""

import colorsys

# Okabe and Ito's palette, without its yellow, which is too faint on white.
BLUE, VERMILION, GREEN, ORANGE = "#0072B2", "#D55E00", "#009E73", "#E69F00"
PURPLE, SKY, BLACK, GREY = "#CC79A7", "#56B4E9", "#000000", "#777777"
PALETTE = (BLUE, VERMILION, GREEN, ORANGE, PURPLE, SKY, BLACK)
# Wine, olive, indigo, purple and teal from Paul Tol's muted scheme; then brown, lime and pink.
_FURTHER = ("#882255", "#999933", "#332288", "#AA4499", "#44AA99", "#7A4A1E", "#66CC00", "#FF3377")
_GOLDEN_ANGLE = 0.381966  # in turns


def colour(number: int) -> str:
    if number < len(listed := PALETTE + _FURTHER):
        return listed[number]
    lightness = (0.3, 0.45, 0.62)[number % 3]
    return _hex(*colorsys.hls_to_rgb(number * _GOLDEN_ANGLE % 1, lightness, 0.65))


def paler(text: str) -> str:
    return _hex(*(0.55 + 0.45 * part / 255 for part in bytes.fromhex(text[1:])))


def _hex(*parts: float) -> str:
    return "#" + bytes(round(255 * part) for part in parts).hex().upper()

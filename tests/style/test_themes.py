import pytest

from fxdraw.style.themes import FAMILY_HUES, HEAT, THEMES, tinted


def luminance(color):
    channels = [value / 255 for value in bytes.fromhex(color[1:])]
    linear = [c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in channels]
    return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2] + 0.05


@pytest.mark.parametrize("theme", THEMES.values())
def test_text_is_readable_on_every_fill(theme):
    for paint in *(tinted(theme, hue, 1.3) for hue in FAMILY_HUES.values()), *HEAT:
        low, high = sorted(map(luminance, (paint.fill, paint.faint_text)))
        assert high / low >= 4.5

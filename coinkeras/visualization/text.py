"""Text labels in Latin, Greek, Cyrillic, Chinese, Japanese or Korean script."""

import colorsys
import unicodedata
from functools import cache, lru_cache
from itertools import groupby
from pathlib import Path

import numpy as np
from noto_cjk_sans_jp_regular import FONT_PATH as CJK_FONT_PATH
from PIL import Image, ImageDraw, ImageFont

type Color = tuple[int, ...]

_MAX_LABEL_LENGTH = 60


def get_index_color(index: int) -> Color:
    """Return the color of a target or an object. Golden-angle steps separate adjacent hues.

    Args:
        index: Its index among all names.

    Returns:
        (red, green, blue), from 0 to 255.
    """
    return tuple(map(int, colorsys.hsv_to_rgb(0.382 * index % 1, 0.7, 255)))


def draw_label(
    image: np.ndarray, text: str, position: tuple[float, float], color: Color, font_size: int
) -> None:
    """Draw one line of text on a filled rectangle, which is moved as needed to fit the image.

    Args:
        image: RGB uint8 [H, W, 3], modified in place.
        text: The line. The middle of a long one is left out.
        position: The rectangle's bottom left (x, y), in pixels.
        color: The rectangle's. The text is black or white, whichever has more contrast.
        font_size: In pixels.
    """
    label = _render_label(text, color, font_size)[: image.shape[0], : image.shape[1]]
    height, width = label.shape[:2]
    left = int(np.clip(position[0], 0, image.shape[1] - width))
    top = int(np.clip(position[1] - height, 0, image.shape[0] - height))
    image[top : top + height, left : left + width] = label


@lru_cache(256)
def _render_label(text: str, color: Color, font_size: int) -> np.ndarray:
    text = unicodedata.normalize("NFC", " ".join(text.split()))
    if len(text) > _MAX_LABEL_LENGTH:
        text = f"{text[: _MAX_LABEL_LENGTH // 2]}…{text[-_MAX_LABEL_LENGTH // 2 :]}"
    runs = [
        (_load_font(path, font_size), "".join(characters))
        for path, characters in groupby(f" {text} ", _select_font_path)
    ]
    offsets = np.cumsum([0, *(font.getlength(run) for font, run in runs)])
    label = Image.new("RGB", (round(offsets[-1]), round(1.4 * font_size)), color)
    text_color = "black" if np.dot(color, (0.3, 0.6, 0.1)) > 128 else "white"
    for (font, run), offset in zip(runs, offsets, strict=False):
        ImageDraw.Draw(label).text((offset, 1.05 * font_size), run, text_color, font, "ls")
    return np.asarray(label)


@cache
def _select_font_path(character: str) -> str:
    from matplotlib import ft2font, get_data_path  # Deferred, so that input errors stay quick.

    main_path = str(Path(get_data_path(), "fonts/ttf/DejaVuSans.ttf"))
    has_glyph = ft2font.FT2Font(main_path).get_char_index(ord(character))
    return main_path if has_glyph else str(CJK_FONT_PATH)


@cache
def _load_font(path: str, size: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(path, size)

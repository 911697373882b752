"""Conversion of HDR pixels (ITU-R BT.2100) to 8-bit BT.709.

Reference white, 203 cd/m² by BT.2408, becomes SDR white. Light up to `_KNEE` of it is unchanged,
and brighter light is compressed into the remaining range.
"""

from functools import cache

import cv2
import numpy as np

TRANSFER_PQ, TRANSFER_HLG = 16, 18  # The code points of ITU-T H.273.
_REFERENCE_WHITE_NITS, _PQ_PEAK_NITS, _HLG_PEAK_NITS = 203, 10_000, 1000
_HLG_SYSTEM_GAMMA, _SDR_GAMMA = 1.2, 2.4
_KNEE = 0.75
_MAX_LIGHT = 4.0  # In units of reference white. Brighter light is clipped.
_MAX_CODE = 65535
_BT2020_LUMINANCE = np.array([[0.2627, 0.6780, 0.0593]], np.float32)
_BT2020_TO_BT709 = np.array(
    [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]], np.float32
)


def map_hdr_to_sdr(image: np.ndarray, transfer: int, has_bt2020_primaries: bool) -> np.ndarray:
    """Convert an HDR image for a standard display.

    Args:
        image: RGB uint16 [H, W, 3].
        transfer: `TRANSFER_PQ` or `TRANSFER_HLG`.
        has_bt2020_primaries: Whether the primaries are BT.2020's, and not BT.709's.

    Returns:
        RGB uint8 [H, W, 3].
    """
    light = cv2.LUT(image, _create_light_table(transfer))
    if transfer == TRANSFER_HLG:  # From scene light to display light.
        gain = np.power(cv2.transform(light, _BT2020_LUMINANCE), _HLG_SYSTEM_GAMMA - 1)
        light = cv2.multiply(light, cv2.merge([gain] * 3), scale=_HLG_PEAK_NITS)
    if has_bt2020_primaries:
        light = cv2.transform(light, _BT2020_TO_BT709)
    scale = _MAX_CODE / (_MAX_LIGHT * _REFERENCE_WHITE_NITS)
    return cv2.LUT(
        cv2.addWeighted(light, scale, light, 0, 0, dtype=cv2.CV_16U), _create_sdr_table()
    )


@cache
def _create_light_table(transfer: int) -> np.ndarray:
    """Return float32 [65536]: cd/m² for PQ, or scene light from 0 to 1 for HLG."""
    signal = np.linspace(0, 1, _MAX_CODE + 1)
    if transfer == TRANSFER_PQ:
        power = signal ** (32 / 2523)
        ratio = np.maximum(power - 107 / 128, 0) / (2413 / 128 - 2392 / 128 * power)
        return (_PQ_PEAK_NITS * ratio ** (8192 / 1305)).astype(np.float32)
    upper_branch = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
    return np.where(signal <= 0.5, signal**2 / 3, upper_branch).astype(np.float32)


@cache
def _create_sdr_table() -> np.ndarray:
    """Return uint8 [65536], the SDR codes of light from 0 to `_MAX_LIGHT`."""
    light = np.linspace(0, _MAX_LIGHT, _MAX_CODE + 1)
    excess = np.maximum(light - _KNEE, 0)
    light = np.minimum(light, _KNEE) + (1 - _KNEE) * excess / (excess + 1 - _KNEE)
    return np.rint(255 * light ** (1 / _SDR_GAMMA)).astype(np.uint8)

"""The detector's options and limits. The options' values are in `conf/detector/`."""

from dataclasses import dataclass

from coinkeras.common.config.groups import read_presets
from coinkeras.errors import InputError

MAX_DETECTIONS = 100
PRESET_VALUES = read_presets("detector")
_DEFAULTS = PRESET_VALUES["fast"]


@dataclass(frozen=True)
class DetectorConfig:
    """How a detector searches. The defaults are the `fast` preset.

    Attributes:
        checkpoint: The proposal or thesis network: a zoo name or a run directory.
        verifier: The checkpoint that rescores the proposals; unused by thesis.
        second_verifier: The checkpoint that rescores the verifier's top boxes, or null.
        layout: Whether to correlate the views' spatial layout too; unused by thesis.
        threshold: The minimum score to report, from 0 to 1.
        max_side: A scene is downscaled to at most this edge length, in pixels.
        zoom: The scene's upscaling factor, within max_side; for objects under 20 pixels.
        scales: Image pyramid levels per octave.
        looks: Proposals to verify per scene, in addition to the high-scoring ones.
        second_looks: The same count for the second verifier.
        max_looks: The maximum proposal count for each verifier, high-scoring ones included.
    """

    checkpoint: str = _DEFAULTS["checkpoint"]
    verifier: str = _DEFAULTS["verifier"]
    second_verifier: str | None = _DEFAULTS["second_verifier"]
    layout: bool = _DEFAULTS["layout"]
    threshold: float = _DEFAULTS["threshold"]
    max_side: int = _DEFAULTS["max_side"]
    zoom: float = _DEFAULTS["zoom"]
    scales: int = _DEFAULTS["scales"]
    looks: int = _DEFAULTS["looks"]
    second_looks: int = _DEFAULTS["second_looks"]
    max_looks: int = _DEFAULTS["max_looks"]

    def __post_init__(self) -> None:
        for name, minimum, maximum in (
            ("threshold", 0, 1),
            ("max_side", 64, 8192),
            ("zoom", 0.1, 8),
            ("scales", 1, 4),
            ("looks", 1, MAX_DETECTIONS),
            ("second_looks", 1, MAX_DETECTIONS),
            ("max_looks", 1, MAX_DETECTIONS),
        ):
            if not minimum <= (value := getattr(self, name)) <= maximum:
                raise InputError(f"{name}={value} must be from {minimum} to {maximum}.")

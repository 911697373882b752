"""The tracker's options. Their values are in `conf/tracker/`."""

import math
from dataclasses import dataclass

from coinkeras.common.config.groups import read_presets
from coinkeras.errors import InputError, format_suggestion

CUES = ("appearance", "shape", "dynamics")
SINGLE_SIDE_STRATEGIES = ("zero", "ignore", "fake")
MAX_VIEWS = 2000
PRESET_VALUES = read_presets("tracker")
_DEFAULTS = PRESET_VALUES["fast"]
_CROP_SIZES = range(128, 321, 32)  # With larger crops the tracker's state exceeds 256 KB.
_SAM_SIZES = range(64, 385, 64)  # Likewise.
_THESIS_SIZES = range(32, 1921)  # Fine-tuning needs about 4 GB per megapixel.


@dataclass(frozen=True)
class TrackerConfig:
    """How a tracker adapts and tracks. The defaults are the `fast` preset.

    Attributes:
        checkpoint: A zoo name or a run directory.
        cues: The cues that decide the side: any of [appearance,shape,dynamics].
        single_side: The model of a reverse without a prompt: zero, ignore or fake.
        views: Augmented samples per prompt.
        steps: Fine-tuning steps of a thesis network; null is one for each augmented sample.
        learning_rate: The learning rate of those steps.
        working_size: A thesis network sees frames reduced to this longer edge, in pixels.
        patch_size: It is fine-tuned on squares of this size, in pixels; null is whole frames.
        threshold: The foreground probability above which a pixel is object.
        alignment_rounds: Template alignment iterations per frame.
        crop: The fast segmenter's input size in pixels; null is its training size.
        mirrored: Whether to average each crop's mask with that of its mirror image.
        semantic: Whether SAM 2.1's video model finds the object, and the checkpoint refines it.
        sam_size: That model's input size in pixels.
        seed: The seed of the augmentation.
    """

    checkpoint: str = _DEFAULTS["checkpoint"]
    cues: tuple[str, ...] = _DEFAULTS["cues"]
    single_side: str = _DEFAULTS["single_side"]
    views: int = _DEFAULTS["views"]
    steps: int | None = _DEFAULTS["steps"]
    learning_rate: float = _DEFAULTS["learning_rate"]
    working_size: int = _DEFAULTS["working_size"]
    patch_size: int | None = _DEFAULTS["patch_size"]
    threshold: float = _DEFAULTS["threshold"]
    alignment_rounds: int = _DEFAULTS["alignment_rounds"]
    crop: int | None = _DEFAULTS["crop"]
    mirrored: bool = _DEFAULTS["mirrored"]
    semantic: bool = _DEFAULTS["semantic"]
    sam_size: int = _DEFAULTS["sam_size"]
    seed: int = _DEFAULTS["seed"]

    def __post_init__(self) -> None:
        # A tuple, because the config is a cache key.
        cues = (self.cues,) if isinstance(self.cues, str) else tuple(self.cues)
        object.__setattr__(self, "cues", cues)
        if unknown := set(self.cues) - set(CUES):
            raise InputError(
                f"There is no cue {min(unknown)!r}. {format_suggestion(min(unknown), CUES)}"
            )
        if self.crop is not None and self.crop not in _CROP_SIZES:
            raise InputError(f"crop={self.crop} must be one of {', '.join(map(str, _CROP_SIZES))}.")
        if self.sam_size not in _SAM_SIZES:
            sizes = ", ".join(map(str, _SAM_SIZES))
            raise InputError(f"sam_size={self.sam_size} must be one of {sizes}.")
        if not 0 < self.threshold < 1:
            raise InputError(f"threshold={self.threshold} must be between 0 and 1.")
        if not 1 <= self.views <= MAX_VIEWS:
            raise InputError(f"views={self.views} must be at least 1 and at most {MAX_VIEWS}.")
        if not self.learning_rate > 0:
            raise InputError(f"learning_rate={self.learning_rate} must be above 0.")
        for name in ("working_size", "patch_size"):
            if (size := getattr(self, name)) is not None and size not in _THESIS_SIZES:
                raise InputError(
                    f"{name}={size} must be from {_THESIS_SIZES[0]} to {_THESIS_SIZES[-1]}."
                )
        for name in ("steps", "alignment_rounds", "seed"):
            if (getattr(self, name) or 0) < 0:
                raise InputError(f"{name}={getattr(self, name)} must be at least 0.")
        if self.single_side not in SINGLE_SIDE_STRATEGIES:
            remedy = format_suggestion(self.single_side, SINGLE_SIDE_STRATEGIES)
            raise InputError(f"single_side={self.single_side} is unknown. {remedy}")

    @property
    def threshold_logit(self) -> float:
        """The logit of `threshold`."""
        return math.log(self.threshold / (1 - self.threshold))

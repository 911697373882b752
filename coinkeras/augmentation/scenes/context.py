"""The state that the samplers of one scene share: assets, random numbers, time and tags."""

import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from coinkeras.augmentation.scenes.assets import SceneAssets


@dataclass
class SceneContext:
    """Inputs of the samplers. A signal is an array of the shape of `times`.

    Points and vectors in the image are complex numbers, x + iy, in pixels. Angles are in radians.

    Attributes:
        frame_size: (width, height) in pixels.
        exposure_s: How long the shutter is open for each frame.
        speed_factor: A factor on all speeds. High frame rates record fast events.
        tags: The names of the options and nuisances drawn so far.
    """

    assets: SceneAssets
    rng: np.random.Generator
    frame_size: tuple[int, int]
    fps: float
    frame_count: int
    exposure_s: float
    speed_factor: float
    tags: set[str] = field(default_factory=set)

    @cached_property
    def times(self) -> np.ndarray:
        """[frame_count, 3] seconds: the start, middle and end of each frame's exposure."""
        offsets = np.array([-0.5, 0, 0.5]) * self.exposure_s
        return np.arange(self.frame_count)[:, None] / self.fps + offsets

    @property
    def duration_s(self) -> float:
        """The length of the clip in seconds."""
        return self.frame_count / self.fps

    @property
    def frame_center(self) -> complex:
        """The center of the frame."""
        return complex(*self.frame_size) / 2

    def sample_flag(self, tag: str, probability: float) -> bool:
        """Sample whether a feature is enabled.

        Args:
            tag: The name to add to `tags` if it is.
            probability: The probability of True.

        Returns:
            Whether it is enabled.
        """
        is_enabled = self.rng.random() < probability
        if is_enabled:
            self.tags.add(tag)
        return is_enabled

    def sample_option(self, weights: dict[str, float]) -> str:
        """Sample an option, and add it to `tags`.

        Args:
            weights: The relative probability of each option.

        Returns:
            A key of `weights`.
        """
        cumulative = np.cumsum(list(weights.values()))
        option = list(weights)[cumulative.searchsorted(self.rng.random() * cumulative[-1], "right")]
        self.tags.add(option)
        return option

    def sample_log_uniform(self, low: float, high: float) -> float:
        """Sample a number whose logarithm is uniform.

        Args:
            low: The minimum, above 0.
            high: The maximum.

        Returns:
            The number.
        """
        return low * (high / low) ** self.rng.random()

    def sample_sign(self) -> int:
        """Return -1 or 1."""
        return 1 if self.rng.random() < 0.5 else -1

    def sample_direction(self) -> complex:
        """Return a unit vector."""
        angle = self.rng.uniform(0, math.tau)
        return complex(math.cos(angle), math.sin(angle))

    def sample_position(self, margin: float = 0.0) -> complex:
        """Sample a point in the frame.

        Args:
            margin: The minimum distance from the border, as a fraction of the frame's size.

        Returns:
            x + iy in pixels.
        """
        return complex(*(self.rng.uniform(margin, 1 - margin, 2) * self.frame_size))

    def sample_wave(self, frequency_hz: float) -> np.ndarray:
        """Sample a smooth signal.

        Args:
            frequency_hz: The main frequency, which is multiplied by `speed_factor`.

        Returns:
            [frame_count, 3] in [-1, 1].
        """
        first, second, third, fourth = self.rng.random(4).tolist()
        phase = self.times * (math.tau * min(frequency_hz * self.speed_factor, self.fps / 8))
        low_frequency_wave = np.sin(phase * (0.7 + 0.6 * first) + math.tau * second)
        return 0.75 * low_frequency_wave + 0.25 * np.sin(phase * (1.7 + third) + math.tau * fourth)

    def sample_planar_wave(self, frequency_hz: float) -> np.ndarray:
        """Sample a smooth complex signal.

        Args:
            frequency_hz: The main frequency, which is multiplied by `speed_factor`.

        Returns:
            [frame_count, 3], whose two parts are independent results of `sample_wave`.
        """
        return self.sample_wave(frequency_hz) + 1j * self.sample_wave(frequency_hz)

    def compute_step(self, center_s: float, transition_s: float) -> np.ndarray:
        """Compute a signal that rises smoothly from 0 to 1.

        Args:
            center_s: The time at which it is 0.5.
            transition_s: The duration of the rise.

        Returns:
            [frame_count, 3].
        """
        progress = np.clip((self.times - center_s) / transition_s + 0.5, 0, 1)
        return progress * progress * (3 - 2 * progress)

    def sample_pulse(self) -> tuple[np.ndarray, float]:
        """Return a signal that rises from 0 to 1 and falls back, and its plateau's center time."""
        transition_s = min(self.rng.uniform(0.2, 0.8) / self.speed_factor, 0.22 * self.duration_s)
        transition_s = max(transition_s, 2.5 / self.fps)
        start_s = self.rng.uniform(0.1, 0.3) * self.duration_s + transition_s / 2
        end_s = start_s + transition_s + self.rng.uniform(0.08, 0.3) * self.duration_s
        pulse = self.compute_step(start_s, transition_s) - self.compute_step(end_s, transition_s)
        return pulse, (start_s + end_s) / 2

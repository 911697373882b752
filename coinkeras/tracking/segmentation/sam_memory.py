"""SAM 2.1's memories of prompted and of recent frames, quantized and of fixed shape."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from coinkeras.models.sam2.layers import EMBEDDING_WIDTH
from coinkeras.models.sam2.memory_attention import FrameMemory
from coinkeras.models.sam2.memory_encoder import MEMORY_WIDTH

_SLOT_COUNT = 3
_MAX_FEATURE = 4.0  # The memory encoder's outputs stay below this magnitude.
_HISTORY_STRIDE = 3  # One of this many frames is kept after it has been the latest.


class MemoryBank(NamedTuple):
    """Three slots, each for one frame of T tokens.

    For prompts, they hold the first of each side, by side index, and then the latest other one.
    For tracked frames, they hold the latest, and then two earlier ones.

    Attributes:
        features: uint8 [3, T, MEMORY_WIDTH].
        pointers: float32 [3, 256].
        is_used: bool [3].
        write_count: int32, the number of frames that have been added.
    """

    features: tf.Tensor
    pointers: tf.Tensor
    is_used: tf.Tensor
    write_count: tf.Tensor


def create_memory_bank(input_size: int) -> MemoryBank:
    """Return an empty bank for images with an edge length of `input_size` pixels."""
    return MemoryBank(
        features=tf.zeros([_SLOT_COUNT, (input_size // 16) ** 2, MEMORY_WIDTH], tf.uint8),
        pointers=tf.zeros([_SLOT_COUNT, EMBEDDING_WIDTH]),
        is_used=tf.zeros([_SLOT_COUNT], tf.bool),
        write_count=tf.constant(0),
    )


def add_prompt_memory(bank: MemoryBank, memory: FrameMemory, side_index: tf.Tensor) -> MemoryBank:
    """Add a prompted frame.

    Args:
        bank: The bank of the earlier prompts.
        memory: That of one frame.
        side_index: int32, the side that it shows.

    Returns:
        The next bank.
    """
    slot = tf.where(tf.gather(bank.is_used, side_index), _SLOT_COUNT - 1, side_index)
    slots = tf.range(_SLOT_COUNT)
    return _gather_slots(bank, memory, tf.where(slots == slot, _SLOT_COUNT, slots))


def add_frame_memory(bank: MemoryBank, memory: FrameMemory) -> MemoryBank:
    """Add a tracked frame.

    Args:
        bank: The bank of the earlier frames.
        memory: That of one frame.

    Returns:
        The next bank.
    """
    is_shifted = (bank.write_count % _HISTORY_STRIDE == 0) | ~bank.is_used[-1]
    history = tf.range(1, _SLOT_COUNT) - tf.cast(is_shifted, tf.int32)
    return _gather_slots(bank, memory, tf.concat([[_SLOT_COUNT], history], 0))


def read_memories(prompts: MemoryBank, frames: MemoryBank) -> tuple[FrameMemory, tf.Tensor]:
    """Dequantize the slots that are in use.

    Args:
        prompts: From `add_prompt_memory`.
        frames: From `add_frame_memory`.

    Returns:
        The memory and the ages that `Sam2Video.track_object` takes.
    """
    indices = tf.where(tf.concat([prompts.is_used, frames.is_used], 0))[:, 0]
    features, pointers, ages = (
        tf.gather(tf.concat(pair, 0), indices)
        for pair in (
            (prompts.features, frames.features),
            (prompts.pointers, frames.pointers),
            (np.zeros(_SLOT_COUNT, np.int32), np.arange(1, _SLOT_COUNT + 1, dtype=np.int32)),
        )
    )
    features = (tf.cast(features, tf.float32) - 128) * (_MAX_FEATURE / 128)
    return FrameMemory(features, pointers), ages


def _gather_slots(bank: MemoryBank, memory: FrameMemory, indices: tf.Tensor) -> MemoryBank:
    """Return the slots at `indices`, of which the one after the last stands for `memory`."""
    codes = tf.saturate_cast(tf.round(memory.features * (128 / _MAX_FEATURE)) + 128, tf.uint8)
    features, pointers, is_used = (
        tf.ensure_shape(tf.gather(tf.concat([old, new], 0), indices), old.shape)
        for old, new in zip(bank, (codes, memory.pointers, [True]), strict=False)
    )
    return MemoryBank(features, pointers, is_used, bank.write_count + 1)

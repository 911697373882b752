import numpy as np
import tensorflow as tf

from coinkeras.models.sam2.memory_attention import FrameMemory
from coinkeras.tracking.segmentation.sam_memory import (
    add_frame_memory,
    add_prompt_memory,
    create_memory_bank,
    read_memories,
)

EMPTY_BANK = create_memory_bank(32)


def create_memory(number):
    features = np.random.default_rng(number).uniform(-3.5, 3.5, (1, 4, 64)).astype(np.float32)
    return FrameMemory(features, tf.fill([1, 256], float(number)))


def read_numbers(prompts=EMPTY_BANK, frames=EMPTY_BANK):
    memory, ages = read_memories(prompts, frames)
    numbers = memory.pointers[:, 0].numpy().astype(int).tolist()
    expected = np.concatenate([create_memory(number).features for number in numbers])
    np.testing.assert_allclose(memory.features, expected, atol=1 / 60)
    return numbers, ages.numpy().tolist()


def test_first_prompt_of_each_side_and_the_latest_other_one_are_kept():
    bank = EMPTY_BANK
    for number, side_index in enumerate([0, 0, 0, 1, 1, 0]):
        bank = add_prompt_memory(bank, create_memory(number), tf.constant(side_index))
    assert read_numbers(prompts=bank) == ([0, 3, 5], [0, 0, 0])


def test_latest_frame_and_two_spaced_earlier_ones_are_kept():
    bank = add_frame_memory(EMPTY_BANK, create_memory(0))
    assert read_numbers(frames=bank) == ([0], [1])
    for number in range(1, 12):
        bank = add_frame_memory(bank, create_memory(number))
    assert read_numbers(frames=bank) == ([11, 8, 5], [1, 2, 3])

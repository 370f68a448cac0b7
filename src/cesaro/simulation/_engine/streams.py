"""Independent random streams from one seed, each an SFC64 generator (Doty-Humphrey).

Each purpose has its own stream, so the draws that a learner makes never shift the model's.
"""

from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from cesaro.compiling import leaf

Words = NDArray[np.uint64]
"""An array of 64-bit words. The state of a stream has four."""


class Purpose(IntEnum):
    """What the numbers of a stream are used for."""

    TRANSITIONS = 0
    REWARD_NOISE = 1
    PLANNING = 2
    RANDOMIZED_POLICY = 3
    LEAPS = 4


def generator(seed: int, purpose: Purpose) -> np.random.Generator:
    """A seed's generator for one purpose."""
    return np.random.Generator(np.random.SFC64(np.random.SeedSequence(seed, spawn_key=[purpose])))


def stream(seed: int, purpose: Purpose) -> Words:
    """The state of `generator` as an array, which kernels advance faster than a generator."""
    words: Words = generator(seed, purpose).bit_generator.state["state"]["state"]
    return words


@leaf
def draw_word(words: Words) -> np.uint64:
    """Advance an SFC64 stream and return its next 64 bits, the same as NumPy's."""
    a, b, c, counter = words[0], words[1], words[2], words[3]
    word: np.uint64 = a + b + counter
    words[0] = b ^ (b >> np.uint64(11))
    words[1] = c + (c << np.uint64(3))
    words[2] = ((c << np.uint64(24)) | (c >> np.uint64(40))) + word
    words[3] = counter + np.uint64(1)
    return word


@leaf
def draw_uniform(words: Words) -> float:
    """A uniform draw from [0, 1)."""
    return float(np.int64(draw_word(words) >> np.uint64(11))) * 2.0**-53


@leaf
def branch(words: Words, label: int) -> None:
    """Replace a stream by a new one, which is unrelated to it and to those of other labels.

    Each word of the state is hashed with the label by the mixing function of SplitMix64.
    """
    for at in range(3):
        word = words[at] + np.uint64(3 * label + at + 1) * np.uint64(0x9E3779B97F4A7C15)
        word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        words[at] = word ^ (word >> np.uint64(31))

"""A wide matrix (samples x sites), a few columns at a time, so that temporaries stay small."""

from collections.abc import Callable, Iterator

import numpy as np

from eaastats.numerics import Array
from eaastats.numerics.threads import thread_map

CELLS_PER_BLOCK = 2**18


def column_blocks(shape: tuple[int, ...]) -> Iterator[slice]:
    step = max(CELLS_PER_BLOCK // max(shape[0], 1), 16)
    return (slice(start, start + step) for start in range(0, shape[1], step))


def in_blocks(compute: Callable[[Array], Array], x: Array) -> Array:
    """The blocks' results join on their last axis."""
    return np.concatenate(list(thread_map(lambda block: compute(x[:, block]), column_blocks(x.shape))), axis=-1)

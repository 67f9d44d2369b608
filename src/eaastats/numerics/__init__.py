"""Arrays in, arrays out. Several outcomes on the same samples are the rows of one matrix."""

from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]

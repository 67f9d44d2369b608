"""Samples that stand apart from the rest of a matrix."""

import numpy as np
import pandas as pd

from eaastats.core.matrices import as_matrix
from eaastats.core.options import check_between, check_count
from eaastats.numerics.blocks import column_blocks
from eaastats.numerics.columnwise import principal_components


def pca_outliers(betas: pd.DataFrame, *, components: int = 2, iqrs: float = 3) -> pd.DataFrame:
    """Flag samples more than `iqrs` interquartile ranges outside the quartiles of any leading principal component.

    Sites are centred but not scaled, and a gap counts as the site's mean.

    Returns
    -------
    DataFrame
        ``outlier``, and the scores ``PC1``, ``PC2``, ...
    """
    values = as_matrix(betas).to_numpy()
    check_count("components", components, 1, max(len(values) - 1, 1))
    check_between("iqrs", iqrs, 0)
    vectors, sizes = principal_components(
        (values[:, block] for block in column_blocks(values.shape)), len(values), components
    )
    scores = vectors * sizes
    low, high = np.quantile(scores, [0.25, 0.75], axis=0)
    outside = (scores < low - iqrs * (high - low)) | (scores > high + iqrs * (high - low))
    names = [f"PC{number + 1}" for number in range(len(sizes))]
    return pd.DataFrame(scores, betas.index, names).assign(outlier=outside.any(axis=1))

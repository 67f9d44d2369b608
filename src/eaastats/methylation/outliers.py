"""Samples that stand apart from the rest of a matrix."""

import numpy as np
import pandas as pd

from eaastats.core.matrices import as_matrix
from eaastats.core.options import check_between, check_count
from eaastats.numerics.columnwise import column_blocks, mean_and_variance, principal_components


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
    blocks = (values[:, block].astype(float) for block in column_blocks(values.shape))
    vectors, sizes = principal_components(
        (np.nan_to_num(block - mean_and_variance(block)[1]) for block in blocks), len(values), components
    )
    scores = pd.DataFrame(vectors * sizes, betas.index, [f"PC{number + 1}" for number in range(len(sizes))])
    low, high = scores.quantile(0.25), scores.quantile(0.75)
    return scores.assign(
        outlier=((scores < low - iqrs * (high - low)) | (scores > high + iqrs * (high - low))).any(axis=1)
    )

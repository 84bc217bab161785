"""Prints the p-values in tests/eval/paired.rs, from SciPy's exact tests."""

import numpy as np
from scipy import stats

for wins, losses in [(1, 0), (5, 0), (6, 0), (7, 1), (8, 1), (10, 3), (15, 6), (60, 40)]:
    print(wins, losses, stats.binomtest(wins, wins + losses).pvalue)

# The clips that one system gains in each group.
for gains in [[4, 4, 4, 4, 4], [4, 4, 4, 4, 3, -1]]:
    test = stats.permutation_test((gains,), np.sum, permutation_type="samples", n_resamples=np.inf)
    print(gains, test.pvalue)

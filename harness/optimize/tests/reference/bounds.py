#!/usr/bin/env python3
"""Prints the expected values of tests/optimize/bound.rs. Needs NumPy and SciPy."""

import numpy as np
from scipy.stats import beta

print("Clopper and Pearson's one-sided bounds")
for changed, rows in [(0, 299), (1, 500), (3, 789), (25, 400), (40, 20000)]:
    print(changed, rows, beta.ppf(0.95, changed + 1, rows - changed))

print("Gaffke's bound for unequal groups, by two million draws")
groups = np.array([(1, 0)] * 30 + [(5, 0)] * 20 + [(5, 2)] * 2 + [(12, 1), (12, 12)])
weights = np.random.default_rng(0).exponential(size=(2_000_000, len(groups))).astype("f4")
# The last group is the unseen one.
print(np.quantile(weights @ groups[:, 1] / (weights @ groups[:, 0]), 0.95))

"""Prints the figures in tests/eval/thresholds.rs, from statsmodels and from SciPy's optimiser."""

import numpy as np
import statsmodels.api as sm
from scipy.optimize import brentq, minimize
from scipy.special import expit, logit
from scipy.stats import t

index = np.arange(120)
scores = ((index + 12) / 132).astype(np.float32).astype(float)
design = sm.add_constant(logit(scores))


def report(name: str, right: np.ndarray, groups: np.ndarray | None) -> None:
    model = sm.GLM(right, design, family=sm.families.Binomial())
    fit = model.fit(tol=1e-13)
    crossing = (logit(0.9) - fit.params[0]) / fit.params[1]
    covariance, count = fit.cov_params(), len(right)
    if groups is not None:
        count, at = len(set(groups)), np.array([1, crossing])
        robust = model.fit(cov_type="cluster", cov_kwds={"groups": groups, "use_correction": False})
        ratio = at @ robust.cov_params() @ at / (at @ covariance @ at)
        covariance = covariance * ratio * count / (count - 1)

    def gap(x: float, side: float) -> float:
        at = np.array([1, x])
        margin = t.ppf(0.975, count - 1) * np.sqrt(at @ covariance @ at)
        return float(at @ fit.params + side * margin - logit(0.9))

    ends = [brentq(gap, -50, 50, args=(side,)) for side in (1, -1)]
    print(name, fit.params, expit([crossing, *ends]))


report("independent", (index * 37 % 100 < index + 5).astype(float), None)
report("grouped", (index % 8 * 12 < index + 5).astype(float), index % 8)


def firth(line: np.ndarray) -> float:
    odds = design @ line
    weights = expit(odds) * expit(-odds)
    likelihood = np.sum((index >= 50) * odds - np.logaddexp(0, odds))
    return float(-likelihood - np.linalg.slogdet(design.T @ (design * weights[:, None]))[1] / 2)


line = minimize(firth, [0, 1], method="Nelder-Mead", options={"xatol": 1e-8, "fatol": 1e-12}).x
print("separated", line, expit((logit(0.9) - line[0]) / line[1]))

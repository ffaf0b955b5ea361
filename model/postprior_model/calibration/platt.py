"""A logistic fit of the label on the evidence (Platt, 1999)."""

import numpy as np

from postprior_model.calibration.curve import Curve
from postprior_model.calibration.odds import Floats, expit


def fit_platt(spam: Floats, ham: Floats) -> Curve | None:
    """The best rising line, or None if spam has no more evidence than ham."""
    scale = spam.mean() - ham.mean()
    if not scale > 0:
        return None
    sizes = [len(spam), len(ham)]
    design = np.stack([np.concatenate([spam, ham]) / scale, np.ones(sum(sizes))])
    weight = np.repeat([1 / len(spam), 1 / len(ham)], sizes)
    doubt = 1 / (min(sizes) + 2)
    target = np.repeat([1 - doubt, doubt], sizes)
    line = np.zeros(2)
    for _ in range(50):
        p = expit(line @ design)
        hessian = (design * weight * p * (1 - p)) @ design.T + 1e-12 * np.eye(2)
        step = np.linalg.solve(hessian, design @ (weight * (target - p)))
        line += step
        if np.abs(step).max() < 1e-9:
            break
    return Curve.line(line[0] / scale, line[1]) if line[0] > 0 else None

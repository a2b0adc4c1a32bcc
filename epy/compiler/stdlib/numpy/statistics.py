"""Figures that describe a sample, beyond the plain reductions."""

import math
from typing import Any

import numpy as np

import epy.compiler.stdlib.primitives as core
from epy.compiler.stdlib.numpy.reductions import reduced
from epy.compiler.stdlib.registry import Flag, implements


@implements("numpy.ptp")
def ptp(a: Any, /, axis: Any = None) -> Any:
    return np.subtract(np.max(a, axis), np.min(a, axis))


@implements("numpy.average")
def average(a: Any, /, axis: Any = None, weights: Any = None) -> Any:
    if weights is None:
        return np.mean(a, axis)
    a, weights = np.asarray(a), np.asarray(weights)
    if axis is not None and weights.ndim == 1:
        return _weighted(core.move_axis(a, axis, -1) @ (weights * 1.0), weights.sum())
    if a.shape != weights.shape:
        raise TypeError("Axis must be specified when shapes of a and weights differ.")
    return _weighted(np.sum(a * 1.0 * weights, axis), np.sum(weights, axis))


def _weighted(total: Any, weight: Any) -> Any:
    if not np.all(weight):
        raise ZeroDivisionError("Weights sum to zero, can't be normalized")
    return total / weight


def _quantile(row: Any, share: Any) -> Any:
    items = np.sort(row, None)
    if items[-1] != items[-1]:
        return math.nan
    place = share * (len(items) - 1)
    low, high = float(items[math.floor(place)]), float(items[math.ceil(place)])
    return low if low == high else low + (high - low) * (place % 1)


@implements("numpy.quantile")
def quantile(a: Any, /, q: Any, axis: Any = None, *, keepdims: Flag = None) -> Any:
    if not isinstance(q, core.Number):
        return np.array([_one_quantile(a, share, axis, keepdims) for share in q])
    return _one_quantile(a, q, axis, keepdims)


def _one_quantile(a: Any, q: Any, axis: Any, keepdims: Flag) -> Any:
    if not 0 <= q <= 1:
        raise ValueError("Quantiles must be in the range [0, 1], and percentiles in the range [0, 100]")
    return reduced(_quantile, a, axis, keepdims, np.float32, float(q))


@implements("numpy.percentile")
def percentile(a: Any, /, q: Any, axis: Any = None, *, keepdims: Flag = None) -> Any:
    return quantile(a, np.divide(q, 100), axis, keepdims=keepdims)


@implements("numpy.corrcoef")
def corrcoef(x: Any, /, y: Any = None, rowvar: Any = True) -> Any:
    covariance = np.cov(x, y, rowvar)
    deviations = np.sqrt(np.diagonal(covariance).real)
    return covariance / deviations[:, None] / deviations


@implements("numpy.nansum")
def nansum(a: Any, /, axis: Any = None) -> Any:
    return np.sum(np.where(np.isnan(a), False, a), axis)


@implements("numpy.nanmean")
def nanmean(a: Any, /, axis: Any = None) -> Any:
    return np.divide(nansum(a, axis), np.count_nonzero(~np.isnan(a), axis))

"""Counts and random choices that come out the same on every machine and NumPy version."""

import math

import numpy as np
from numpy.random import RandomState


def share_of(total: int, rate: float) -> int:
    """floor(total * rate) for the rate as it was meant: in floats, 100 * 0.29 is below 29."""
    return math.floor(round(total * rate, 6))


def pick(candidates: np.ndarray, count: int, rng: RandomState) -> np.ndarray:
    """`count` of the positions where `candidates` is true, in random order."""
    return rng.permutation(np.flatnonzero(candidates))[:count]


def random_ranks(mask: np.ndarray, rng: RandomState) -> np.ndarray:
    """Each row's places numbered from 0 at random, the true ones before the false."""
    keys = np.where(mask, rng.random_sample(mask.shape), np.inf)
    return keys.argsort(axis=1, kind="stable").argsort(axis=1, kind="stable")

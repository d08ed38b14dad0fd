"""The textbook classifier that a network has to beat: a linear discriminant on cumulants."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from secml_suite.data import Split
from secml_suite.network import UnitRMS


def cumulants(z: NDArray) -> tuple[NDArray, NDArray, NDArray, NDArray]:
    """C20, C40, C41 and C42 along the last axis of zero-mean complex samples, at a power of 1."""
    z = z / np.sqrt(np.mean(np.abs(z) ** 2, axis=-1, keepdims=True) + 1e-30)
    square, power = z * z, np.abs(z) ** 2
    c20 = square.mean(-1)
    c40, c41 = (square * square).mean(-1) - 3 * c20**2, (square * power).mean(-1) - 3 * c20
    return c20, c40, c41, (power**2).mean(-1) - np.abs(c20) ** 2 - 2


def _features(split: Split) -> NDArray:
    frames = UnitRMS()(split.batch()[0]).cpu().numpy()
    z = frames[:, 0] + 1j * frames[:, 1]
    *complex_ones, c42 = cumulants(ndimage.uniform_filter1d(z, 4))
    correlations = [(z[:, lag:] * z[:, :-lag].conj()).mean(1) for lag in (1, 4, 7)]
    return np.stack([c42, *np.abs([*complex_ones, *correlations, z.mean(1)])], axis=1)


def predict(train: Split, test: Split) -> NDArray:
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis  # slow to import

    model = LinearDiscriminantAnalysis(solver="lsqr", shrinkage=1e-4)
    return model.fit(_features(train), train.examples["label"]).predict(_features(test))

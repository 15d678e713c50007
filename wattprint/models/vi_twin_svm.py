"""Identification from the colour V-I image: Gabor features, LLE and a twin SVM.

Reference: "Nonintrusive Load Monitoring Method Based on Color Encoding and Improved Twin Support
Vector Machine", Frontiers in Energy Research, 2022, doi 10.3389/fenrg.2022.906458.
"""

from typing import ClassVar, Self

import numpy as np
from sklearn.decomposition import PCA
from sklearn.manifold import LocallyLinearEmbedding
from sklearn.utils.validation import check_is_fitted

from wattprint.models.base import Identifier
from wattprint.models.twin_svm import TwinSVM, class_scores, squared_distances
from wattprint.schemas import InputError
from wattprint.signal.cycles import POINTS
from wattprint.signal.gabor import ORIENTATIONS, gabor_features
from wattprint.signal.images import encode_trajectories

_LLE_REGULARISATION = 0.01


class TwinSVMIdentifier(Identifier):
    """Names an appliance from the texture of its V-I image.

    Parameters
    ----------
    image_size : int
        Pixels along each side of the image.
    scales, grid : int
        Gabor scales, and the points along each side at which their responses are taken.
    n_directions : int
        Principal components kept before LLE, so that a model need not hold thousands of
        features for each training sample.
    n_neighbors, n_components : int
        LLE's sizes. They shrink to fit a small training set.
    c1, c2, width, ridge : float
        See :class:`TwinSVM`.
    max_samples : int
        Training is cubic in the samples, so past this many the largest classes are thinned.
    """

    method = "twin-svm"
    layout: ClassVar = {
        "full_scale_va": (),
        "centre": ("gabor",),
        "directions": ("directions", "gabor"),
        "anchors": ("samples", "directions"),
        "embedding": ("samples", "components"),
        "gamma": (),
        "weights": ("appliances", "planes", "samples"),
        "biases": ("appliances", "planes"),
    }

    def __init__(
        self,
        image_size: int = 32,
        scales: int = 3,
        grid: int = 8,
        n_directions: int = 128,
        n_neighbors: int = 30,
        n_components: int = 60,
        c1: float = 1.0,
        c2: float = 1.0,
        width: float = 1.0,
        ridge: float = 1.0,
        max_samples: int = 4000,
        random_state: int | None = 0,
    ) -> None:
        self.image_size = image_size
        self.scales = scales
        self.grid = grid
        self.n_directions = n_directions
        self.n_neighbors = n_neighbors
        self.n_components = n_components
        self.c1 = c1
        self.c2 = c2
        self.width = width
        self.ridge = ridge
        self.max_samples = max_samples
        self.random_state = random_state

    def axis_sizes(self) -> dict[str, int]:
        gabor = 3 * self.scales * ORIENTATIONS * self.grid**2
        return {"appliances": len(self.appliances_), "gabor": gabor, "planes": 2}

    def sampling(self) -> dict[str, int]:
        return {"points_per_cycle": POINTS}

    def fit(self, signatures: np.ndarray, labels: np.ndarray) -> Self:
        signatures, labels = np.asarray(signatures), np.asarray(labels)
        if len(signatures) != len(labels):
            raise InputError(f"{len(labels)} labels for {len(signatures)} signatures")
        self.classes_, numbers = np.unique(labels, return_inverse=True)
        self.appliances_ = [str(name) for name in self.classes_]
        if len(self.classes_) < 2:
            raise InputError("a classifier needs recordings of at least two appliances")
        kept = _thin(numbers, self.max_samples, np.random.default_rng(self.random_state))
        signatures, numbers, count = signatures[kept], numbers[kept], len(kept)

        self.full_scale_va_ = np.float64(np.abs(signatures[:, 0] * signatures[:, 1]).max())
        textures = gabor_features(self.encode(signatures), self.scales, self.grid)
        directions = min(self.n_directions, count - 1, textures.shape[1])
        pca = PCA(directions, svd_solver="randomized", random_state=self.random_state)
        pca.fit(textures)
        self.centre_, self.directions_ = pca.mean_, np.ascontiguousarray(pca.components_)
        self.anchors_ = self._project(textures)
        lle = LocallyLinearEmbedding(
            n_neighbors=min(self.n_neighbors, count - 1),
            n_components=min(self.n_components, directions),
            reg=_LLE_REGULARISATION,
            eigen_solver="dense",
        )
        self.embedding_ = lle.fit_transform(self.anchors_)
        svm = TwinSVM(self.c1, self.c2, self.width, self.ridge).fit(self.embedding_, numbers)
        self.gamma_, self.weights_, self.biases_ = svm.gamma_, svm.weights_, svm.biases_
        return self

    def encode(self, signatures: np.ndarray) -> np.ndarray:
        check_is_fitted(self)
        return encode_trajectories(signatures, self.image_size, float(self.full_scale_va_))

    def extract(self, images: np.ndarray) -> np.ndarray:
        """Place each image among its nearest training samples, by the weights that best rebuild
        it from them. scikit-learn does the same, but only from a pickled estimator."""
        points = self._project(gabor_features(images, self.scales, self.grid))
        count = min(self.n_neighbors, len(self.anchors_) - 1)
        near = np.argpartition(squared_distances(points, self.anchors_), count - 1)[:, :count]
        offsets = self.anchors_[near] - points[:, None]
        gram = offsets @ offsets.transpose(0, 2, 1)
        trace = np.trace(gram, axis1=1, axis2=2)[:, None, None]
        gram += _LLE_REGULARISATION * np.where(trace > 0, trace, 1) * np.eye(count)
        weights = np.linalg.solve(gram, np.ones(count))
        weights /= weights.sum(axis=1, keepdims=True)
        return np.einsum("nk,nkc->nc", weights, self.embedding_[near])

    def classify(self, features: np.ndarray) -> np.ndarray:
        return class_scores(features, self.embedding_, self.gamma_, self.weights_, self.biases_)

    def _project(self, textures: np.ndarray) -> np.ndarray:
        # Row by row, or single precision would round differently for each size of batch.
        return ((textures - self.centre_)[:, None] @ self.directions_.T)[:, 0].astype(np.float64)


def _thin(labels: np.ndarray, most: int, rng: np.random.Generator) -> np.ndarray:
    """The rows to keep: up to ``most``, taken from each class in turn."""
    turn = np.empty(len(labels), np.int64)
    for label in range(labels.max() + 1):
        turn[labels == label] = rng.permutation(np.count_nonzero(labels == label))
    return np.sort(np.argsort(turn, kind="stable")[: max(most, labels.max() + 1)])

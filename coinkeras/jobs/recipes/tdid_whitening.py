"""Closed-form fit of the verifier's embedding of DINOv2 tokens, by PCA whitening."""

import numpy as np
import tensorflow as tf

from coinkeras.augmentation.copy_paste.synthetic_objects import sample_synthetic_object
from coinkeras.augmentation.copy_paste.target_views import sample_target_views
from coinkeras.data.datasets.asset_pool import AssetPool
from coinkeras.detection.proposal_verifier import ProposalVerifier
from coinkeras.models.backbones.dinov2 import PATCH_SIZE, WIDTH
from coinkeras.models.tdid.patch_features import TOKEN_EMBEDDING_SIZE, extract_patch_features
from coinkeras.ops.target_views import composite_on_gray, resize_image


def fit_whitening(verifier: ProposalVerifier, pool: AssetPool, view_count: int) -> None:
    """Set the weights of a verifier's whitening layers from the tokens of synthetic views.

    Args:
        verifier: The verifier to modify.
        pool: The source of the objects and backgrounds.
        view_count: Number of views to sample.
    """
    rng, size, images = np.random.default_rng(0), verifier.grid_size * PATCH_SIZE, []
    for _ in range(view_count):
        synthetic_object = sample_synthetic_object(pool, rng)
        (view,) = sample_target_views(synthetic_object, 1, pool, rng, size * rng.uniform(0.3, 1.5))
        images.append(composite_on_gray(resize_image(view.pixels, (size, size)))[0])

    @tf.function(autograph=False)
    def extract_features(image: tf.Tensor) -> tf.Tensor:
        return extract_patch_features(verifier.feature_extractor, image[None])[0]

    patches = np.concatenate([extract_features(image) for image in images])
    for index, layer in enumerate(verifier.parts.whitening_layers):
        tokens = patches[:, index * WIDTH : (index + 1) * WIDTH]
        layer.set_weights(compute_whitening(tokens, TOKEN_EMBEDDING_SIZE))


def compute_whitening(samples: np.ndarray, component_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Compute the affine map to the leading principal components, each with unit variance.

    Args:
        samples: [N, C].
        component_count: Number of components to keep.

    Returns:
        The kernel [C, component_count] and the bias [component_count].
    """
    variances, directions = np.linalg.eigh(np.cov(samples.T))
    kernel = directions[:, -component_count:] / np.sqrt(variances[-component_count:] + 1e-4)
    return kernel, -samples.mean(0) @ kernel

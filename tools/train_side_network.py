"""Train the side network through the hidden Markov model, on recorded features.

python tools/train_side_network.py FEATURES [--output FILE]

FEATURES is written by tools/record_side_features.py. Every sixth scene is held out. The default
output replaces the weights in the package.
"""

import argparse
import zlib
from pathlib import Path

import coinkeras  # noqa: F401  # Sets TensorFlow's environment, so it comes first.

# isort: split
import keras
import numpy as np
import tensorflow as tf

from coinkeras.data.datasets.clips import EDGE_ON_DEG
from coinkeras.models.side_network import (
    HIDDEN_SHAPE,
    SHIPPED_WEIGHTS,
    SideCues,
    SideFeatures,
    SideNetwork,
)
from coinkeras.tracking.side.fusion import filter_side_probability, update_flip_opportunity
from coinkeras.tracking.smoothing import propagate_likelihood_ratio

BATCH_SIZE, HOLDOUT_PERIOD, REPORT_PERIOD = 64, 6, 200
PARITY_WINDOW = 5  # Frames over which the flip probabilities are compared with the true sides.
P_CUE_DROPOUT = 0.2
# Standard deviations: of a factor on each value, and of an offset that is constant in a sequence.
FEATURE_NOISE, FEATURE_OFFSET = 0.04, 0.18
L2_PENALTIES = {"dynamics": 2e-4, "appearance": 1e-3, "shape": 2e-3}

type Batch = dict[str, tf.Tensor]


def read_sequences(paths: list[Path]) -> Batch:
    """Read recorded sequences as float32 [T, N, ...], padded with zeros at the end."""
    sequences = [dict(np.load(path)) for path in paths]
    return {
        name: np.moveaxis(
            keras.utils.pad_sequences(
                [sequence[name] for sequence in sequences], dtype="float32", padding="post"
            ),
            0,
            1,
        )
        for name in sequences[0]
    }


def predict_sequence_cues(network: SideNetwork, batch: Batch) -> SideCues:
    """Run the network over time, and return cues of shape [T, N]."""
    features = SideFeatures(*(batch[name] for name in SideFeatures._fields))
    zeros = tf.zeros_like(batch["side_index"][0])
    initial = SideCues(*[zeros] * len(SideCues._fields)), tf.zeros([tf.size(zeros), *HIDDEN_SHAPE])
    return tf.scan(lambda state, frame: network.predict_cues(frame, state[1]), features, initial)[0]


def compute_evidence_weights(p_flip: tf.Tensor, batch: Batch) -> tf.Tensor:
    """Return [T, N]: 1 with a prompt of the reverse, and else the flip opportunity."""
    inputs = p_flip, tf.not_equal(batch["keyframe_evidence"], 0)
    opportunity = tf.scan(
        lambda x, frame: update_flip_opportunity(x, *frame), inputs, 1 + 0 * p_flip[0]
    )
    return tf.maximum(opportunity, batch["has_reverse"])


def infer_sides(p_flip: tf.Tensor, evidence: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Return the filtered and the smoothed probability of the obverse, each [T, N]."""
    ones = tf.ones_like(p_flip[0])
    filtered = tf.scan(lambda p, x: filter_side_probability(p, *x), (p_flip, evidence), ones / 2)
    ratios = tf.scan(
        lambda ratio, x: propagate_likelihood_ratio(ratio, *x),
        (p_flip[1:], tf.exp(evidence[1:])),
        ones,
        reverse=True,
    )
    weights = filtered * tf.concat([ratios, ones[None]], 0)
    return filtered, weights / (weights + (1 - filtered))


def get_scored_frames(batch: Batch) -> tf.Tensor:
    """Return [T, N]: 1 where the object is present, reported, and not near edge-on."""
    is_frontal = tf.cast(batch["tilt_deg"] < EDGE_ON_DEG, tf.float32)
    return batch["is_present"] * batch["dynamics"][..., 0] * is_frontal


def compute_cross_entropy(
    probability: tf.Tensor, target: tf.Tensor, weights: tf.Tensor
) -> tf.Tensor:
    """Return the weighted mean cross-entropy."""
    likelihood = target * probability + (1 - target) * (1 - probability)
    return -tf.reduce_sum(weights * tf.math.log(likelihood + 1e-4)) / (tf.reduce_sum(weights) + 1)


def perturb_features(features: tf.Tensor) -> tf.Tensor:
    """Add noise to [T, N, ..., F], so that a sequence cannot be memorized. Zeros stay zeros."""
    offsets = tf.random.normal([BATCH_SIZE, *[1] * (features.ndim - 3), features.shape[-1]])
    factors = tf.random.normal(tf.shape(features), 1, FEATURE_NOISE)
    return factors * features + FEATURE_OFFSET * offsets * tf.sign(tf.abs(features))


def compute_loss(network: SideNetwork, batch: Batch) -> tf.Tensor:
    """Sum the losses of the fused side, of each evidence alone, and of the flip parity."""
    gates = tf.cast(tf.random.uniform([3, BATCH_SIZE]) > P_CUE_DROPOUT, tf.float32)
    appearance_gate, shape_gate, keyframe_gate = tf.unstack(gates)
    noisy = {name: perturb_features(batch[name]) for name in SideFeatures._fields}
    noisy["appearance_change"] *= appearance_gate[:, None]
    cues = predict_sequence_cues(network, batch | noisy)
    # With both sides prompted, a sequence may also start on a frame that is not a keyframe.
    evidence = tf.maximum(keyframe_gate, 1 - batch["has_reverse"]) * batch["keyframe_evidence"]
    cue_evidence = appearance_gate * cues.appearance_evidence + shape_gate * cues.shape_evidence
    evidence += compute_evidence_weights(cues.p_flip, batch) * cue_evidence
    filtered, smoothed = infer_sides(cues.p_flip, evidence)
    weights, side_index = get_scored_frames(batch), batch["side_index"]
    loss = compute_cross_entropy(smoothed, 1 - side_index, weights)
    loss += compute_cross_entropy(filtered, 1 - side_index, weights)
    # Both sides get equal total weight, so that each logit is a likelihood ratio, with no prior.
    for side_weights, target in ((weights * (1 - side_index), 1.0), (weights * side_index, 0.0)):
        for ratio in (cues.appearance, cues.shape):
            loss += 0.5 * compute_cross_entropy(tf.sigmoid(ratio), target, side_weights)
    # P(even) - P(odd) of the number of flips in each window.
    parity = tf.reduce_prod(tf.signal.frame(1 - 2 * cues.p_flip[1:], PARITY_WINDOW, 1, axis=0), 1)
    has_changed = tf.abs(side_index[PARITY_WINDOW:] - side_index[:-PARITY_WINDOW])
    window_weights = weights[PARITY_WINDOW:] * weights[:-PARITY_WINDOW]
    loss += 3 * compute_cross_entropy((1 - parity) / 2, has_changed, window_weights)
    for name, variable in network.variables.items():
        if name.endswith("kernel"):
            loss += L2_PENALTIES[name.split("/")[0]] * tf.reduce_sum(variable.value**2)
    return loss


def format_metrics(p_flip: tf.Tensor, evidence: tf.Tensor, batch: Batch) -> str:
    """Describe the smoothed side's quality, with one prompt and with two."""
    _, smoothed = infer_sides(p_flip, evidence)
    p_true = np.where(batch["side_index"], 1 - smoothed, smoothed)
    has_reverse = batch["has_reverse"][0] > 0
    lines = []
    for name, selection in (("one prompt", ~has_reverse), ("two prompts", has_reverse)):
        values = p_true[np.array(get_scored_frames(batch) > 0) & selection]
        lines.append(
            f"{name}: accuracy {np.mean(values > 0.5):.3f}, confident errors "
            f"{np.mean(values < 0.1):.3f}, entropy {-np.log(values + 1e-4).mean():.3f}"
        )
    return "; ".join(lines)


def main() -> None:
    """Train, and print the held-out metrics."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("features", type=Path)
    parser.add_argument("--output", type=Path, default=SHIPPED_WEIGHTS)
    parser.add_argument("--steps", type=int, default=800)
    options = parser.parse_args()
    paths = sorted(options.features.glob("*.npz"))
    is_held_out = [
        zlib.crc32(path.stem.split("-")[0].encode()) % HOLDOUT_PERIOD == 0 for path in paths
    ]
    if len(set(is_held_out)) < 2:
        parser.error(f"{options.features} has too few recorded scenes to hold some out.")
    training, validation = (
        read_sequences([path for path, x in zip(paths, is_held_out, strict=True) if x == split])
        for split in (False, True)
    )
    print(
        "as recorded:",
        format_metrics(
            validation["tracked_p_flip"].clip(1e-4), validation["tracked_evidence"], validation
        ),
    )
    keras.utils.set_random_seed(0)
    network = SideNetwork()
    variables = list(network.variables.values())
    schedule = keras.optimizers.schedules.CosineDecay(1e-2, options.steps)
    optimizer = keras.optimizers.Adam(schedule, global_clipnorm=1.0)

    @tf.function(autograph=False, jit_compile=True)
    def take_step(batch: Batch) -> None:
        with tf.GradientTape() as tape:
            loss = compute_loss(network, batch)
        optimizer.apply(tape.gradient(loss, variables), variables)

    predict_cues = tf.function(lambda: predict_sequence_cues(network, validation), autograph=False)
    rng = np.random.default_rng(0)
    for step in range(1, options.steps + 1):
        indices = rng.integers(is_held_out.count(False), size=BATCH_SIZE)
        take_step({name: values[:, indices] for name, values in training.items()})
        if step % REPORT_PERIOD == 0 or step == options.steps:
            cues = predict_cues()
            weights = compute_evidence_weights(cues.p_flip, validation)
            evidence = weights * (cues.appearance_evidence + cues.shape_evidence)
            evidence += validation["keyframe_evidence"]
            print(f"step {step}:", format_metrics(cues.p_flip, evidence, validation), flush=True)
    network.save_weights(options.output)


if __name__ == "__main__":
    main()

import signal
import time
from dataclasses import replace

import keras
import numpy as np
import pytest
import tensorflow as tf
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from coinkeras import zoo
from coinkeras.common.config.training import ScheduleConfig
from coinkeras.common.storage.tensor_file import read_tensors
from coinkeras.errors import InputError
from coinkeras.training.checkpoints import CheckpointManager
from coinkeras.training.loop import run_training_loop
from coinkeras.training.run_directory import RunDirectory
from coinkeras.training.task import Task


def read_saved_step(resume_path):
    return read_tensors(resume_path)[1]["step"] if resume_path.exists() else 0


def test_a_killed_run_resumes_to_the_weights_of_an_uninterrupted_one(toy):
    options = ("steps=60", "checkpoint_every=2")
    rng, resume_path = np.random.default_rng(0), toy.root / "killed" / "resume.safetensors"
    interruptions = [
        (rng.integers(2, 15), signal.SIGKILL, -9),
        (rng.integers(25, 35), signal.SIGTERM, 130),
    ]
    for step, signal_number, exit_status in interruptions:
        process = toy.start("killed", *options)
        # Reading during the writes also checks that they are atomic.
        while read_saved_step(resume_path) < step:
            assert process.poll() is None
            time.sleep(0.01)
        time.sleep(rng.uniform(0, 0.05))
        process.send_signal(signal_number)
        assert process.wait(300) == exit_status
    assert read_saved_step(resume_path) < 60
    assert toy.run_training("killed", *options) == toy.run_training("uninterrupted", *options) == 0
    for name in ("weights.safetensors", "resume.safetensors"):
        resumed, expected = (
            read_tensors(toy.root / run / name) for run in ("killed", "uninterrupted")
        )
        np.testing.assert_equal(resumed, expected)


def train_linear_model(run_directory, loss=None, has_parent=False, **task_fields):
    """Train for six steps, with a checkpoint every two steps."""
    x = keras.Input((2,), name="x")
    model = keras.Model({"x": x}, keras.layers.Dense(1, kernel_initializer="ones", name="line")(x))

    def compute_squared_error(batch, y):
        return {"squares": (tf.reduce_sum((y - 1) ** 2), tf.size(y))}

    task = Task(
        model,
        lambda rng: {"x": rng.random(2, np.float32)},
        loss or compute_squared_error,
        **task_fields,
    )
    run = RunDirectory(run_directory, {})
    with run.acquire_lock():
        if not run.record.exists():
            record = zoo.read_record("segmenter_vgg16")
            replace(record, thresholds={"threshold": 0.4}, checksum=None).save(run.record)
        checkpoints = CheckpointManager(run, model, task, step_count=6, interval=2, is_chief=True)
        if has_parent:
            checkpoints.validate_parent()
        return run, run_training_loop(
            task, ScheduleConfig(steps=6), checkpoints=checkpoints, progress=None
        )


def test_the_best_weights_are_kept_and_everything_is_logged(tmp_path):
    scores = iter([0.2, 0.9, 0.5])
    run, losses = train_linear_model(
        tmp_path,
        validate=lambda: {"score": next(scores)},
        pictures=lambda batch, outputs: np.zeros((1, 4, 4, 3), np.uint8),
    )
    assert read_tensors(run.weights)[1] == {"format": 2, "step": 4, "validation": {"score": 0.9}}
    assert read_saved_step(run.state) == 6
    events = EventAccumulator(str(run.logs), {"tensors": 0}).Reload()
    logged = [tf.make_ndarray(event.tensor_proto) for event in events.Tensors("train/loss")]
    np.testing.assert_allclose(logged, losses, rtol=1e-6)
    for tag in ("validation/score", "samples"):
        assert [event.step for event in events.Tensors(tag)] == [2, 4, 6]


@pytest.mark.parametrize(("threshold", "expected"), [(0.7, 0.7), (-2.0, 0.4)])
def test_the_record_holds_a_valid_threshold_of_the_best_checkpoint(tmp_path, threshold, expected):
    results = [(0.9, threshold), (0.2, 0.1), (0.5, 0.3)]
    metrics = ({"score": score, "threshold": value} for score, value in results)
    train_linear_model(tmp_path, validate=lambda: next(metrics))
    assert zoo.read_record(tmp_path).thresholds == {"threshold": expected}


@pytest.mark.parametrize(
    ("scores", "expected_step", "is_parent_kept"),
    [
        ([0.913, 0.7, 0.753, 0.6], 4, True),
        ([0.5, 0.5, 0.4, np.nan], 2, True),
        ([0.5, 0.4, 0.6, np.nan], 4, False),
    ],
)
def test_the_parent_is_kept_unless_it_is_beaten(tmp_path, scores, expected_step, is_parent_kept):
    metrics = ({"score": score, "threshold": 0.25} for score in scores)
    train_linear_model(tmp_path, has_parent=True, validate=lambda: next(metrics), score_name="J")
    assert (zoo.read_weights(tmp_path)["line/kernel"] == 1).all() == is_parent_kept
    record = zoo.read_record(tmp_path)
    assert record.thresholds == {"threshold": 0.4 if is_parent_kept else 0.25}
    assert record.validation == {
        "score_name": "J",
        "parent": {"score": scores[0], "threshold": 0.25},
        "result": {"score": scores[expected_step // 2], "threshold": 0.25},
        "step": expected_step,
    }


def test_a_resumed_run_still_compares_with_its_parent(tmp_path):
    scores = iter([0.9, 0.1])
    with pytest.raises(StopIteration):
        train_linear_model(tmp_path, has_parent=True, validate=lambda: {"score": next(scores)})
    run, losses = train_linear_model(tmp_path, validate=lambda: {"score": 0.8})
    assert len(losses) == 4
    assert (zoo.read_weights(tmp_path)["line/kernel"] == 1).all()
    assert read_tensors(run.weights)[1]["validation"] == {"score": 0.9}


def test_a_finished_run_takes_no_more_steps(tmp_path):
    run, _ = train_linear_model(tmp_path)
    before = run.weights.read_bytes()
    assert train_linear_model(tmp_path)[1] == []
    assert run.weights.read_bytes() == before


@pytest.mark.parametrize(
    ("inject_fault", "message"),
    [
        (lambda y, is_enabled: y + tf.where(is_enabled, np.nan, 0.0), "The loss is nan at step 4"),
        (
            lambda y, is_enabled: tf.sqrt(y**2 * tf.where(is_enabled, 0.0, 1.0)),
            "not finite at step 4",
        ),
    ],
    ids=["loss", "gradient"],
)
def test_non_finite_values_stop_the_run(tmp_path, inject_fault, message):
    call_count = tf.Variable(0)

    def compute_loss(batch, y):
        return {"fault": (tf.reduce_sum(inject_fault(y, call_count.assign_add(1) >= 4)), 1.0)}

    with pytest.raises(InputError, match=f"{message}.*resume.safetensors, of step 2"):
        train_linear_model(tmp_path, compute_loss)
    tensors, metadata = read_tensors(tmp_path / "resume.safetensors")
    assert metadata["step"] == 2
    assert all(np.isfinite(tensor).all() for tensor in tensors.values())


def test_a_full_disk_leaves_the_last_checkpoint(tmp_path, monkeypatch):
    def raise_disk_full(_):
        raise OSError(28, "No space left on device")

    scores = iter([0.1, 0.2])

    def validate():
        if (score := next(scores)) > 0.1:
            monkeypatch.setattr("os.fsync", raise_disk_full)
        return {"score": score}

    with pytest.raises(OSError, match="No space"):
        train_linear_model(tmp_path, validate=validate)
    assert read_saved_step(tmp_path / "weights.safetensors") == 2
    assert not list(tmp_path.glob("*.part"))

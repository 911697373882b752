import importlib
import json
import socket
from types import SimpleNamespace

import numpy as np
import pytest
import tensorflow as tf

from coinkeras.common.config.training import ScheduleConfig
from coinkeras.common.storage.tensor_file import read_tensors
from coinkeras.errors import InputError
from coinkeras.training.batches import BatchIterator

# SGD, because Adam would hide a gradient that is wrong by a factor. clip_norm=2 clips most steps.
SGD_OPTIONS = ("optimizer.kind=sgd", "optimizer.learning_rate=0.01", "optimizer.weight_decay=0.1")
SEED = 2
OPTIONS = (
    *SGD_OPTIONS,
    f"seed={SEED}",
    "optimizer.clip_norm=2",
    "freeze=[block2,block3,block4,block5]",
)


def read_run_weights(run_directory):
    return read_tensors(run_directory / "weights.safetensors")[0]


@pytest.fixture(scope="module")
def one_device_weights(module_toy):
    """The weights that one device trains."""
    assert module_toy.run_training("one", *OPTIONS, "strategy=one_device") == 0
    assert (
        module_toy.run_training("initial", *OPTIONS, "steps=1", "optimizer.learning_rate=1e-12")
        == 0
    )
    trained, initial = (read_run_weights(module_toy.root / run) for run in ("one", "initial"))
    assert max(np.abs(trained[key] - initial[key]).max() for key in trained) > 1e-3
    return trained


def assert_weights_match(actual, expected):
    assert actual.keys() == expected.keys()
    for key, value in expected.items():
        np.testing.assert_allclose(actual[key], value, atol=1e-6, rtol=0, err_msg=key)


def test_toy_batches_have_zero_one_and_two_fully_ignored_examples(toy):
    sample_example = importlib.import_module("toy_recipe").sample_example
    batches = BatchIterator(
        sample_example,
        ScheduleConfig(steps=6, batch_size=2, seed=SEED),
        0,
        tf.distribute.get_strategy(),
    )
    ignored_counts = [np.all(next(batches)["target"] == 255, (1, 2, 3)).sum() for _ in range(6)]
    assert set(ignored_counts) == {0, 1, 2}


def test_two_replicas_match_one_device(toy, one_device_weights, capfd):
    assert toy.start("mirrored", *OPTIONS, "strategy=mirrored", LOGICAL_CPUS="2").wait(300) == 0
    assert "on 2 replicas" in capfd.readouterr().err
    assert_weights_match(read_run_weights(toy.root / "mirrored"), one_device_weights)


def test_two_workers_match_one_device(toy, one_device_weights, capfd):
    with socket.create_server(("127.0.0.1", 0)) as a, socket.create_server(("127.0.0.1", 0)) as b:
        cluster = {"worker": [f"127.0.0.1:{server.getsockname()[1]}" for server in (a, b)]}
    tasks = [{"cluster": cluster, "task": {"type": "worker", "index": i}} for i in range(2)]
    workers = [
        toy.start("workers", *OPTIONS, "strategy=multi_worker", TF_CONFIG=json.dumps(task))
        for task in tasks
    ]
    assert [worker.wait(300) for worker in workers] == [0, 0]
    assert "on 2 replicas" in capfd.readouterr().err
    assert_weights_match(read_run_weights(toy.root / "workers"), one_device_weights)


@pytest.mark.parametrize("config", [None, "{", '{"cluster": {"worker": ["127.0.0.1:1"]}}', "{}"])
def test_multi_worker_needs_a_cluster(toy, config, monkeypatch, capsys):
    monkeypatch.delenv("TF_CONFIG", raising=False)
    if config:
        monkeypatch.setenv("TF_CONFIG", config)
    assert toy.run_training("run", "strategy=multi_worker") == 1
    assert "TF_CONFIG" in capsys.readouterr().err


def test_a_batch_must_split_evenly():
    with pytest.raises(InputError, match="batch_size=3 cannot be split over 2 replicas"):
        BatchIterator(
            None, ScheduleConfig(steps=1, batch_size=3), 0, SimpleNamespace(num_replicas_in_sync=2)
        )

"""Fixtures and assertions shared by the tests of all exports."""

import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

TEST_DIRECTORY = Path(__file__).parent
TF215_PYTHON_VARIABLE = "COINKERAS_TF215_PYTHON"
JSON_TYPES = {tf.string, tf.bool, tf.uint8, tf.int32, tf.float32}
TEXT_OUTPUT_NAMES = {"side", "targets"}


class LoadedExport:
    """A loaded SavedModel. Calling it runs a signature on NumPy arrays or lists."""

    def __init__(self, directory):
        self.directory = directory
        (self.meta_graph,) = SavedModel.FromString(
            (directory / "saved_model.pb").read_bytes()
        ).meta_graphs
        self.signatures = {
            name: x for name, x in self.meta_graph.signature_def.items() if name[0] != "_"
        }

    @cached_property
    def model(self):
        return tf.saved_model.load(str(self.directory))

    def __call__(self, signature, **inputs):
        input_infos = self.signatures[signature].inputs
        tensors = {
            key: tf.constant(item, tf.as_dtype(input_infos[key].dtype))
            for key, item in inputs.items()
        }
        return {
            key: item.numpy() for key, item in self.model.signatures[signature](**tensors).items()
        }

    def assert_outputs_match(self, actual, expected):
        assert actual.keys() == expected.keys()
        for key, value in expected.items():
            if key in ("state_bytes", "template_bytes"):  # Floats differ in their last bits.
                assert [len(item) for item in actual[key]] == [len(item) for item in value]
            elif key in ("mask", "mask_bytes"):
                decode_mask = (
                    np.array if key == "mask" else lambda item: tf.io.decode_png(item).numpy()
                )
                for actual_mask, expected_mask in zip(
                    map(decode_mask, actual[key]), map(decode_mask, value), strict=True
                ):
                    assert (actual_mask != expected_mask).sum() <= 0.01 * (expected_mask > 0).sum()
            elif key == "tilt_deg":  # Compare cosines: arccos is ill-conditioned near 0°.
                np.testing.assert_allclose(*np.cos(np.radians([actual[key], value])), atol=1e-3)
            elif value.dtype == np.float32:
                assert np.isfinite(value).all()
                np.testing.assert_allclose(actual[key], value, 1e-3, 1e-3, err_msg=key)
            else:
                assert np.array(actual[key], value.dtype).tolist() == value.tolist(), key

    def assert_meets_rest_rules(self):
        for signature in self.signatures.values():
            assert signature.method_name == "tensorflow/serving/predict"
            assert len(signature.outputs) > 1
            for key, info in [*signature.inputs.items(), *signature.outputs.items()]:
                assert info.tensor_shape.dim[0].size == -1, key
                assert tf.as_dtype(info.dtype) in JSON_TYPES, key
                assert key.endswith("_bytes") == (
                    info.dtype == tf.string and key not in TEXT_OUTPUT_NAMES
                )
        description = (self.directory / "assets.extra" / "signatures.md").read_text("utf-8")
        assert all(f"## {name}\n" in description for name in self.signatures)

    def assert_stock_ops_and_weights_once(self, stored_bytes):
        ops = {op.name for op in self.meta_graph.meta_info_def.stripped_op_list.op}
        assert not [op for op in ops if "PyFunc" in op or "Xla" in op or ">" in op]
        weight_bytes = sum(path.stat().st_size for path in (self.directory / "variables").iterdir())
        assert weight_bytes < 1.05 * stored_bytes + 200_000
        nodes = [
            node
            for function in self.meta_graph.graph_def.library.function
            for node in function.node_def
        ]
        nodes += self.meta_graph.graph_def.node
        contents = [
            node.attr["value"].tensor.tensor_content for node in nodes if node.op == "Const"
        ]
        assert sum(map(len, contents)) < 6e6
        checkpoint = tf.train.load_checkpoint(str(self.directory / "variables" / "variables"))
        weights = map(
            np.asarray, map(checkpoint.get_tensor, checkpoint.get_variable_to_shape_map())
        )
        # A small or uniform weight can equal a constant by chance.
        stored = {x.tobytes() for x in weights if x.size > 1000 and x.min() < x.max()}
        assert stored and not stored.intersection(contents), "A weight is inlined in the graph."

    def run_in_other_runtimes(self, names, scratch_directory):
        """Run the warm-up requests of the signatures `names` in TensorFlow 2.15 and the C API."""
        replayed = self.replay_in_tensorflow_2_15(names, scratch_directory)
        requests = [(name, inputs) for name, (inputs, _) in replayed.items()]
        c_api_results = self.run_in_c_loader(requests, scratch_directory)
        return list(zip(replayed.items(), c_api_results, strict=True))

    def run_in_c_loader(self, requests, scratch_directory):
        """Run (signature name, inputs) requests. `c_loader` describes an input that is a tuple."""
        job_path, results_path, job = scratch_directory / "job", scratch_directory / "results", []
        for name, inputs in requests:
            signature = self.signatures[name]
            feeds = {
                info.name: inputs[key]
                if isinstance(inputs[key], tuple)
                else np.array(inputs[key], tf.as_dtype(info.dtype).as_numpy_dtype)
                for key, info in signature.inputs.items()
            }
            job.append((feeds, {key: info.name for key, info in signature.outputs.items()}))
        job_path.write_bytes(pickle.dumps((str(self.directory), job)))
        subprocess.run(
            [sys.executable, TEST_DIRECTORY / "c_loader.py", job_path, results_path], check=True
        )
        return pickle.loads(results_path.read_bytes())

    def replay_in_tensorflow_2_15(self, names, scratch_directory):
        """Run the warm-up requests of the signatures `names`. Return {name: (inputs, outputs)}."""
        results_path = scratch_directory / "results"
        command = [os.environ[TF215_PYTHON_VARIABLE], TEST_DIRECTORY / "replay_warmup.py"]
        subprocess.run([*command, self.directory, results_path, *names], check=True)
        replayed = pickle.loads(results_path.read_bytes())
        assert replayed.keys() == set(names)
        return replayed

    def assert_other_runtimes_match(self):
        for (name, (inputs, tf215_outputs)), c_api_outputs in self.other_runtime_results.result():
            expected = self(name, **inputs)
            self.assert_outputs_match(tf215_outputs, expected)
            self.assert_outputs_match(c_api_outputs, expected)


@pytest.fixture(scope="module")
def export_cache():
    """A cache of the test module's exports, by preset."""
    return {}


@pytest.fixture(scope="session")
def load_saved_model(tmp_path_factory):
    """A function that loads an export and runs it in the other runtimes in the background.

    Its `signature_name` argument limits that run to one signature.
    """

    def load_export(directory, signature_name=None):
        export = LoadedExport(directory)
        if os.environ.get(TF215_PYTHON_VARIABLE):
            names, scratch_directory = (
                [signature_name] if signature_name else list(export.signatures),
                tmp_path_factory.mktemp("run"),
            )
            export.other_runtime_results = executor.submit(
                export.run_in_other_runtimes, names, scratch_directory
            )
        return export

    with ThreadPoolExecutor(1) as executor:
        yield load_export

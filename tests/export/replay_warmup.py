"""Run by TensorFlow 2.15: parse a warm-up file with TF Serving's protos, and run it in a session.

usage: replay_warmup.py MODEL RESULTS.pickle SIGNATURE...
The results contain lists, so that they unpickle with any NumPy version.
"""

import pickle
import sys
from pathlib import Path

import tensorflow as tf
from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog

assert tf.__version__.startswith("2.15.")
model_directory, responses = sys.argv[1], {}
with tf.compat.v1.Session(graph=tf.Graph()) as session:
    signatures = tf.compat.v1.saved_model.load(session, ["serve"], model_directory).signature_def
    for record in tf.compat.v1.io.tf_record_iterator(
        f"{model_directory}/assets.extra/tf_serving_warmup_requests"
    ):
        request = PredictionLog.FromString(record).predict_log.request
        signature = signatures[request.model_spec.signature_name]
        if request.model_spec.signature_name not in sys.argv[3:]:
            continue
        inputs = {key: tf.make_ndarray(value) for key, value in request.inputs.items()}
        outputs = session.run(
            {key: info.name for key, info in signature.outputs.items()},
            {signature.inputs[key].name: value for key, value in inputs.items()},
        )
        responses[request.model_spec.signature_name] = [
            {key: value.tolist() for key, value in tensors.items()} for tensors in (inputs, outputs)
        ]
Path(sys.argv[2]).write_bytes(pickle.dumps(responses))

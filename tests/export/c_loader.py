"""Runs a SavedModel as TF Serving does: through the C loader, without TensorFlow's Python API.

usage: c_loader.py JOB.pickle RESULTS.pickle. The job is (model directory, requests). A request is
({tensor name: array}, {output key: tensor name}). Strings are arrays of `bytes` objects.
In place of an array, (request index, output key) feeds an output of an earlier request.
"""

import ctypes
import importlib.util
import pickle
import sys
from pathlib import Path

import numpy as np

NUMPY_DTYPES = {1: np.float32, 3: np.int32, 4: np.uint8, 7: object, 10: np.bool_}
TSTRING_BYTES = 24
TENSORFLOW_DIRECTORY = Path(importlib.util.find_spec("tensorflow").origin).parent
ctypes.CDLL(str(TENSORFLOW_DIRECTORY / "libtensorflow_framework.so.2"), ctypes.RTLD_GLOBAL)
LIBRARY = ctypes.CDLL(str(TENSORFLOW_DIRECTORY / "libtensorflow_cc.so.2"))


class GraphOutput(ctypes.Structure):
    """The C API's TF_Output."""

    _fields_ = (("operation", ctypes.c_void_p), ("index", ctypes.c_int))


def call_api(name, *arguments, return_type=ctypes.c_size_t):
    """Call `TF_<name>`. Integer arguments are passed as size_t, which also holds a pointer."""
    function = getattr(LIBRARY, f"TF_{name}")
    function.restype = return_type
    return function(
        *(
            ctypes.c_size_t(argument) if isinstance(argument, int) else argument
            for argument in arguments
        )
    )


def call_api_with_status(name, *arguments):
    result = call_api(name, *arguments, status := call_api("NewStatus"))
    if call_api("GetCode", status, return_type=ctypes.c_int):
        sys.exit(call_api("Message", status, return_type=ctypes.c_char_p).decode())
    return result


def convert_to_tensor(array):
    dtype_code = next(
        dtype_code for dtype_code, dtype in NUMPY_DTYPES.items() if array.dtype == dtype
    )
    byte_count = array.size * TSTRING_BYTES if array.dtype == object else array.nbytes
    tensor = call_api(
        "AllocateTensor",
        dtype_code,
        (ctypes.c_int64 * array.ndim)(*array.shape),
        array.ndim,
        byte_count,
    )
    data = call_api("TensorData", tensor)
    if array.dtype != object:
        ctypes.memmove(data, array.tobytes(), byte_count)
        return tensor
    for address, text in zip(
        range(data, data + byte_count, TSTRING_BYTES), array.flat, strict=True
    ):
        call_api("StringInit", address)
        call_api("StringCopy", address, text, len(text))
    return tensor


def convert_to_array(tensor):
    dtype = NUMPY_DTYPES[call_api("TensorType", tensor, return_type=ctypes.c_int)]
    shape = [
        call_api("Dim", tensor, index)
        for index in range(call_api("NumDims", tensor, return_type=ctypes.c_int))
    ]
    data, byte_count = call_api("TensorData", tensor), call_api("TensorByteSize", tensor)
    if dtype is not object:
        return np.frombuffer(ctypes.string_at(data, byte_count), dtype).reshape(shape)
    addresses = range(data, data + byte_count, TSTRING_BYTES)
    texts = [
        ctypes.string_at(
            call_api("StringGetDataPointer", address), call_api("StringGetSize", address)
        )
        for address in addresses
    ]
    return np.array(texts, object).reshape(shape)


def resolve_outputs(graph, names):
    pairs = [name.split(":") for name in names]
    outputs = [
        GraphOutput(call_api("GraphOperationByName", graph, op.encode()), int(index))
        for op, index in pairs
    ]
    return (GraphOutput * len(outputs))(*outputs)


def run_requests(model_directory, requests):
    graph, tags = call_api("NewGraph"), (ctypes.c_char_p * 1)(b"serve")
    options = call_api("NewSessionOptions")
    session = call_api_with_status(
        "LoadSessionFromSavedModel", options, 0, model_directory.encode(), tags, 1, graph, 0
    )
    responses = []
    for feeds, fetches in requests:
        arrays = [responses[x[0]][x[1]] if isinstance(x, tuple) else x for x in feeds.values()]
        values = (ctypes.c_size_t * len(feeds))(*map(convert_to_tensor, arrays))
        results = (ctypes.c_size_t * len(fetches))()
        inputs = resolve_outputs(graph, feeds), values, len(feeds)
        outputs = resolve_outputs(graph, fetches.values()), results, len(fetches)
        call_api_with_status("SessionRun", session, 0, *inputs, *outputs, 0, 0, 0)
        responses.append(dict(zip(fetches, map(convert_to_array, results), strict=True)))
    call_api_with_status("DeleteSession", session)
    return responses


if __name__ == "__main__":
    job = pickle.loads(Path(sys.argv[1]).read_bytes())
    Path(sys.argv[2]).write_bytes(pickle.dumps(run_requests(*job)))
    assert not {"tensorflow", "keras", "coinkeras"} & set(sys.modules)

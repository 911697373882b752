"""Convert a training run to a checkpoint that ships with the package: float16 weights and a record.

    python tools/pack_run.py RUN segmenter_vgg16 --data "DAVIS 2016 train" --licence "CC BY-NC 4.0"
        --command "coinkeras train experiment=segmenter_vgg16 data.root=DAVIS output=RUN"

The new record has no scores: evaluate its preset, and run tools/record_scores.py.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np

from coinkeras import zoo
from coinkeras.common.storage.tensor_file import compute_checksum
from coinkeras.zoo.records import SHIPPED_DIRECTORY, get_shipped_files, locate_checkpoint
from coinkeras.zoo.weight_file import read_weight_file, write_weight_file

MAX_CHECKPOINT_BYTES, MAX_TOTAL_BYTES = 30 * 10**6, 92 * 10**6


def pack_run(run: Path, name: str, data: str, licence: str, command: str) -> Path:
    """Write a shipped checkpoint, or exit if it overflows float16 or exceeds the size limits.

    Args:
        run: The run directory. Its role and thresholds are copied.
        name: The checkpoint's name in the zoo.
        data: The training data, with credits and terms.
        licence: The terms of the weights.
        command: The command that trains the checkpoint again.

    Returns:
        The path of the new record.
    """
    tensors, metadata = read_weight_file(locate_checkpoint(run).weights, model=zoo.load(run))
    tensors = {
        key: tensor.astype(np.float16) if tensor.dtype.kind == "f" else tensor
        for key, tensor in tensors.items()
    }
    if overflow_keys := [key for key, tensor in tensors.items() if not np.isfinite(tensor).all()]:
        raise SystemExit(f"{', '.join(overflow_keys)} overflow float16.")
    files = get_shipped_files(name)
    checkpoint_bytes = sum(tensor.nbytes for tensor in tensors.values())
    other_paths = set(SHIPPED_DIRECTORY.glob("*.safetensors")) - {files.weights}
    total_bytes = checkpoint_bytes + sum(path.stat().st_size for path in other_paths)
    if checkpoint_bytes > MAX_CHECKPOINT_BYTES or total_bytes > MAX_TOTAL_BYTES:
        raise SystemExit(
            f"{name} has {checkpoint_bytes} bytes (limit {MAX_CHECKPOINT_BYTES}), and the zoo "
            f"would have {total_bytes} (limit {MAX_TOTAL_BYTES})."
        )
    record = replace(
        zoo.read_record(run),
        data=data,
        licence=licence,
        command=command,
        scores={},
        scored_checksums={},
        checksum=compute_checksum(tensors),
    )
    SHIPPED_DIRECTORY.mkdir(exist_ok=True)
    write_weight_file(files.weights, tensors, metadata)
    record.save(files.record)
    return files.record


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("run", type=Path)
    parser.add_argument("name")
    parser.add_argument("--data", required=True, help="the training data, with credits and terms")
    parser.add_argument("--licence", required=True, help="the terms of the weights, in a few words")
    parser.add_argument("--command", required=True, help="the training command that rebuilds it")
    print(pack_run(**vars(parser.parse_args())).read_text(encoding="utf-8"))

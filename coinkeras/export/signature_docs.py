"""The Markdown description of an export's signatures."""

from collections.abc import Mapping
from typing import Any

import tensorflow as tf

from coinkeras.export.signature import Signature


def format_signature_docs(
    notes: str, signatures: Mapping[str, Signature], loaded_signatures: Mapping[str, Any]
) -> str:
    """Describe each signature's inputs and outputs.

    Args:
        notes: Markdown that precedes the signatures.
        signatures: The signatures by name.
        loaded_signatures: The loaded SavedModel's signatures, which give the dtypes and shapes.

    Returns:
        The content of signatures.md.
    """
    sections = [
        f"## {name}\n\n{signature.description}\n\n"
        f"- In: {_format_specs(loaded_signatures[name].structured_input_signature[1])}\n"
        f"- Out: {_format_specs(loaded_signatures[name].structured_outputs)}"
        for name, signature in signatures.items()
    ]
    return "\n\n".join(["# Signatures", notes.strip(), *sections]) + "\n"


def _format_specs(specs: Mapping[str, tf.TensorSpec]) -> str:
    return ", ".join(
        f"`{name}` {spec.dtype.name} [{_format_batch_shape(spec.shape)}]"
        for name, spec in sorted(specs.items())
    )


def _format_batch_shape(shape: tf.TensorShape) -> str:
    return ", ".join(["B", *(str(size or "?") for size in shape[1:])])

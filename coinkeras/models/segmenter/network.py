"""A crop segmenter's encoder and decoder, traced for tracking."""

from collections.abc import Callable

import keras
import tensorflow as tf

from coinkeras.models.segmenter import step
from coinkeras.models.segmenter.step import TensorMap
from coinkeras.ops.graph_cache import load_value
from coinkeras.ops.graph_tracing import trace_function

IMAGES_SPEC = tf.TensorSpec([None, None, None, 3])


class SegmentationNetwork:
    """The encoder and the decoder, each traced once for any image size.

    Args:
        get_model: Returns one fast or recurrent segmenter on every call. It is not called as long
            as the graph cache has what is needed, since building a model takes seconds.
        size: The crops' edge length in px. By default, that on which the model was trained.
        cache_key: Identifies the model and its weights; see `trace_function`.

    Attributes:
        size: As above.
        channels: The channel count of each of the encoder's feature maps.
        has_quality_head: Whether the decoder predicts its confidence.
        encode_images: `step.encode_images` for this model.
    """

    def __init__(
        self,
        get_model: Callable[[], keras.Model],
        size: int | None = None,
        cache_key: str | None = None,
    ) -> None:
        self._get_model = get_model
        training_size, self.channels, self._decoder_specs, self.has_quality_head = load_value(
            cache_key and f"interface {cache_key}", lambda: _describe_interface(get_model())
        )
        self.size: int = size or training_size
        self._decode = trace_function(
            lambda inputs: step.decode_masks(get_model(), inputs),
            self._decoder_specs,
            cache_key=cache_key and f"decode {cache_key}",
        )
        self.encode_images = trace_function(
            lambda images: step.encode_images(get_model(), images),
            IMAGES_SPEC,
            cache_key=cache_key and f"encode {cache_key}",
        )

    @property
    def models(self) -> list[keras.Model]:
        """The Keras models that hold the variables."""
        return [layer for layer in self._get_model().layers if isinstance(layer, keras.Model)]

    def decode_masks(self, inputs: TensorMap) -> TensorMap:
        """Return `step.decode_masks` of `inputs`, the encoder's features and the hints."""
        return self._decode({name: inputs[name] for name in self._decoder_specs})


def _describe_interface(
    model: keras.Model,
) -> tuple[int, dict[str, int], dict[str, tf.TensorSpec], bool]:
    """Return the training size, `channels`, the decoder's input specs and `has_quality_head`."""
    images = model.input["image" if "image" in model.input else "images"]
    embedder, decoder = model.get_layer("embedder"), model.get_layer("decoder")
    return (
        images.shape[-2],
        {name: x.shape[-1] for name, x in embedder.output.items()},
        {name: tf.TensorSpec(x.shape) for name, x in decoder.input.items()},
        "quality" in decoder.output,
    )

"""The `enroll` signature, around the functions with which a session enrolls an object."""

import tensorflow as tf

from coinkeras.data.masks import SIDES
from coinkeras.export import images
from coinkeras.export.checks import require_condition
from coinkeras.export.signature import Row
from coinkeras.export.tensor_codec import TensorCodec
from coinkeras.tracking.core.prompt import MaskPrompt
from coinkeras.tracking.core.template import build_template_spec
from coinkeras.tracking.enrollment import create_template, enroll_prompt
from coinkeras.tracking.graph import TrackerGraph

MAX_TEMPLATE_BYTES = 1_000_000


class TemplateEnroller:
    """Enrolls prompts into serialized templates.

    Args:
        graph: the step that all objects share.

    Attributes:
        codec: of the templates.
    """

    def __init__(self, graph: TrackerGraph) -> None:
        self._graph, empty_template = graph, create_template(graph)
        remedy = "Enroll the object, starting with empty template_bytes."
        self.codec = TensorCodec(build_template_spec(empty_template), "template_bytes", remedy)
        self._empty_bytes = self.codec.pack_tensors(empty_template)

    def enroll_row(
        self,
        image_bytes: tf.Tensor,
        mask_bytes: tf.Tensor,
        side: tf.Tensor,
        template_bytes: tf.Tensor,
    ) -> Row:
        """Add a prompt to a template, or fail the request with the cause.

        Args:
            image_bytes: a JPEG or PNG file. Every argument is a string scalar.
            mask_bytes: a PNG file of the same size, not black on the object.
            side: "obverse" or "reverse".
            template_bytes: the object's template; empty for a new object.

        Returns:
            "template_bytes", and "prompt_count", the number of prompts in it.
        """
        image = images.decode_image(image_bytes, "image_bytes")
        mask = images.decode_mask(mask_bytes, "mask_bytes")
        is_side, is_new = tf.equal(side, SIDES), template_bytes == ""
        for condition, message in (
            (
                tf.reduce_all(tf.shape(mask) == tf.shape(image)[:2]),
                "mask_bytes differs from image_bytes in size. Send the mask of that image.",
            ),
            (tf.reduce_any(mask), "mask_bytes is empty. It must cover the object's pixels."),
            (tf.reduce_any(is_side), "side is unknown. Send obverse or reverse."),
            (~(is_new & is_side[1]), "side is reverse for a new object. Enroll the obverse first."),
        ):
            mask = require_condition(condition, message, mask)
        template = self.codec.unpack_tensors(tf.where(is_new, self._empty_bytes, template_bytes))
        prompt = MaskPrompt(image, mask, tf.cast(is_side[1], tf.int32))
        template = enroll_prompt(self._graph, template, prompt)
        packed = self.codec.pack_tensors(template)
        message = f"template_bytes would exceed {MAX_TEMPLATE_BYTES} bytes. Enroll fewer prompts."
        is_within_limit = tf.strings.length(packed) < MAX_TEMPLATE_BYTES
        return {
            "template_bytes": require_condition(is_within_limit, message, packed),
            "prompt_count": tf.cast(template.prompt_count, tf.int32),
        }

"""SAM 2.1-tiny's image model, with its published weights."""

import keras

from coinkeras.models.backbones.layers import Tensor
from coinkeras.models.backbones.weight_reader import PretrainedWeightReader
from coinkeras.models.sam2.image_encoder import ImageEncoder, ImageFeatures
from coinkeras.models.sam2.mask_decoder import MaskDecoder, MaskPrediction
from coinkeras.models.sam2.prompt_encoder import PromptEncoder

HUB_MODEL_NAME = "sam2_tiny"


class Sam2(keras.Model):
    """Segments the object that points or a box indicate. Input shapes must be static.

    The constructor reads the weights, and downloads them if they are not cached.

    Raises:
        InputError: If the weights cannot be downloaded or read.
    """

    def __init__(self) -> None:
        super().__init__(name="sam2", trainable=False, dtype="float32")
        reader = PretrainedWeightReader(HUB_MODEL_NAME)
        self.image_encoder = ImageEncoder(reader, name="image_encoder")
        self.prompt_encoder = PromptEncoder(reader, name="prompt_encoder")
        self.mask_decoder = MaskDecoder(reader, name="mask_decoder")
        self.built = True

    def call(self, image: Tensor, points: Tensor, labels: Tensor) -> MaskPrediction:
        """Encode the images and decode one prompt for each.

        Args:
            image: RGB in 0..255, float32 [B, H, W, 3], with H = W, a multiple of 64.
            points: float32 [B, N, 2], as (x, y) with the image spanning 0 to 1.
            labels: int32 [B, N], of `PointLabel`.

        Returns:
            The candidate masks.
        """
        return self.decode_prompt(self.image_encoder(image), points, labels)

    def decode_prompt(
        self, features: ImageFeatures, points: Tensor, labels: Tensor
    ) -> MaskPrediction:
        """Decode a prompt from features that `image_encoder` has already computed.

        Args:
            features: The encoded images.
            points: float32 [B, N, 2], as (x, y) with the image spanning 0 to 1.
            labels: int32 [B, N], of `PointLabel`.

        Returns:
            The candidate masks.
        """
        encoder = self.prompt_encoder
        embedding = encoder.no_memory_embedding.value + encoder.no_mask_embedding.value
        return self.decode_tokens(features, features.stride16 + embedding, encoder(points, labels))

    def decode_tokens(
        self, features: ImageFeatures, stride16: Tensor, prompt_tokens: Tensor
    ) -> MaskPrediction:
        """Run the mask decoder.

        Args:
            features: The encoded images.
            stride16: Replaces that of `features`: with the memory and the dense prompt added.
            prompt_tokens: [B, N, 256].

        Returns:
            The candidate masks.
        """
        positions = self.prompt_encoder.embed_grid(*stride16.shape[1:3])
        return self.mask_decoder(features._replace(stride16=stride16), positions, prompt_tokens)

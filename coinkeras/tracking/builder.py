"""Builds the graph of a configuration, and enrolls objects from their annotations."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, lru_cache
from typing import NamedTuple

import keras
import numpy as np
import tensorflow as tf

from coinkeras import zoo
from coinkeras.augmentation.sample_augmenter import MaskedImage
from coinkeras.common.config.tracker import TrackerConfig
from coinkeras.common.storage.hub import describe_local_weights
from coinkeras.common.storage.tensor_file import compute_checksum
from coinkeras.data.annotation import Annotation
from coinkeras.data.datasets.object_track import OBVERSE, REVERSE
from coinkeras.models.segmenter.network import SegmentationNetwork
from coinkeras.tracking.core.constants import OBVERSE_INDEX, REVERSE_INDEX
from coinkeras.tracking.core.prompt import MaskPrompt
from coinkeras.tracking.core.template import Template
from coinkeras.tracking.enrollment import create_template, enroll_prompt
from coinkeras.tracking.graph import TrackerGraph
from coinkeras.tracking.pose.template_aligner import TemplateAligner
from coinkeras.tracking.presets import is_fine_tuned
from coinkeras.tracking.segmentation.crop_segmenter import CropSegmenter
from coinkeras.tracking.segmentation.fine_tuning import fine_tune_model
from coinkeras.tracking.segmentation.fine_tuning_dataset import FineTuningDataset
from coinkeras.tracking.segmentation.full_frame_segmenter import FullFrameSegmenter
from coinkeras.tracking.segmentation.prompt_segmenter import release_model, segment_prompt
from coinkeras.tracking.segmentation.sam_segmenter import SamSegmenter

_CACHED_GRAPH_COUNT = 2


class ObjectModel(NamedTuple):
    """All that was computed from one object's prompts.

    Attributes:
        graph: the step. Objects share it, unless its weights are fine-tuned on this one.
        template: its input for this object.
        prompts: the prompts, which are kept only if they are needed to fine-tune again.
    """

    graph: TrackerGraph
    template: Template
    prompts: tuple[MaskPrompt, ...] = ()


def load_graph(config: TrackerConfig) -> TrackerGraph | None:
    """Load the graph that all objects of a configuration share.

    Args:
        config: the tracker's options.

    Returns:
        The graph; None if the checkpoint is fine-tuned on each object.
    """
    if is_fine_tuned(config.checkpoint):
        return None
    # The checksum is part of the cache key, because a training run's weights change.
    return _load_cached_graph(config, compute_checksum(zoo.read_weights(config.checkpoint)))


@lru_cache(_CACHED_GRAPH_COUNT)
def _load_cached_graph(config: TrackerConfig, checksum: str) -> TrackerGraph:
    @cache
    def get_model() -> keras.Model:
        if tf.executing_eagerly():
            return zoo.load(config.checkpoint)
        # The function that is being traced would take over the initialization of the variables.
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(zoo.load, config.checkpoint).result()

    if config.checkpoint not in zoo.list_checkpoints():
        get_model()  # A run's files may have changed by the time that the model is needed.
    record = zoo.read_record(config.checkpoint)
    cache_key = f"{record.architecture} {record.arguments} {checksum} {describe_local_weights()}"
    return _assemble_graph(get_model, config, cache_key)


def build_graph(model: keras.Model, config: TrackerConfig) -> TrackerGraph:
    """Build the graph of a crop segmenter. It reads the model's current weights at every step.

    Args:
        model: a fast or a recurrent segmenter.
        config: the tracker's options. Its checkpoint is ignored.

    Returns:
        The graph, not yet traced.
    """
    return _assemble_graph(lambda: model, config, None)


def _assemble_graph(
    get_model: Callable[[], keras.Model], config: TrackerConfig, cache_key: str | None
) -> TrackerGraph:
    crop_segmenter = CropSegmenter(SegmentationNetwork(get_model, config.crop, cache_key), config)
    segmenter = SamSegmenter(crop_segmenter, config) if config.semantic else crop_segmenter
    # An entry holds a copy of the weights, and those of SAM 2.1 are too large for that.
    step_key = f"{cache_key} {config}" if cache_key and not config.semantic else None
    return TrackerGraph(segmenter, TemplateAligner(config.alignment_rounds), config, step_key)


def enroll_prompts(
    model: ObjectModel | None,
    prompts: Sequence[MaskPrompt],
    graph: TrackerGraph | None,
    config: TrackerConfig,
) -> ObjectModel:
    """Create an object's model, or add prompts to it.

    Args:
        model: of the earlier prompts, if there are any.
        prompts: the new ones.
        graph: from `load_graph`.
        config: the tracker's options.

    Returns:
        The model, whose graph is traced.
    """
    kept_prompts: tuple[MaskPrompt, ...] = ()
    if graph is None:
        kept_prompts = (*(model.prompts if model else ()), *prompts)
        graph = _fine_tune_graph(kept_prompts, config)
    template = model.template if model else create_template(graph)
    # Tracing occupies one core in Python while the other enrolls. Enrollment can take long, so it
    # stays in this thread, which Ctrl-C interrupts.
    with ThreadPoolExecutor(1) as pool:
        tracing = pool.submit(graph.trace_step, template)
        for prompt in prompts:
            template = enroll_prompt(graph, template, prompt)
    tracing.result()
    return ObjectModel(graph, template, kept_prompts)


def create_prompts(
    obverse: Sequence[Annotation], reverse: Sequence[Annotation], textures: Sequence[np.ndarray]
) -> list[MaskPrompt]:
    """Segment annotations and convert them to tensors.

    Args:
        obverse: valid annotations of the obverse, none of them absent.
        reverse: the same of the reverse.
        textures: see `MaskPrompt`.

    Returns:
        A prompt for each, the obverse's first.
    """
    prompts = [
        MaskPrompt(
            image=tf.constant(annotation.image),
            mask=tf.constant(segment_annotation(annotation)),
            side_index=tf.constant(side_index),
            has_reverse=bool(reverse),
            corners=None if annotation.corners is None else tf.constant(annotation.corners),
            is_frame=annotation.in_video,
            textures=textures,
        )
        for side_index, annotations in ((OBVERSE_INDEX, obverse), (REVERSE_INDEX, reverse))
        for annotation in annotations
    ]
    if any(annotation.mask is None for annotation in (*obverse, *reverse)):
        release_model()
    return prompts


def segment_annotation(annotation: Annotation) -> np.ndarray:
    """Return an annotation's own mask, or else SAM 2.1's mask for its box and points.

    Args:
        annotation: one that is not absent.

    Returns:
        bool [H, W].
    """
    if annotation.mask is not None:
        return annotation.mask
    return segment_prompt(
        annotation.image, annotation.box, annotation.points, annotation.negative_points
    )


def _fine_tune_graph(prompts: Sequence[MaskPrompt], config: TrackerConfig) -> TrackerGraph:
    frame_prompts, reference_prompts = (
        [
            MaskedImage(x.image.numpy(), x.mask.numpy(), (OBVERSE, REVERSE)[x.side_index])
            for x in prompts
            if x.is_frame == is_frame
        ]
        for is_frame in (True, False)
    )
    dataset = FineTuningDataset(frame_prompts, reference_prompts, prompts[0].textures, config)
    model = zoo.load(config.checkpoint)
    fine_tune_model(model, dataset, config)
    segmenter = FullFrameSegmenter(model, config)
    return TrackerGraph(segmenter, TemplateAligner(config.alignment_rounds), config)

# @package _global_
# A small segmenter on a crop around the object.
preset: fast
checkpoint: segmenter_fast
cues: [appearance, shape, dynamics]
single_side: ignore
views: 12
steps: null  # one for each augmented sample
learning_rate: 2.0e-5
working_size: 480
patch_size: null  # whole frames
threshold: 0.5
alignment_rounds: 5
crop: null  # the checkpoint's training size
mirrored: false
semantic: false
sam_size: 320
seed: 0

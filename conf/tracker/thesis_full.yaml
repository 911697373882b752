# @package _global_
# `thesis` with the full schedule: every augmented sample, as a whole 480p frame. For a GPU.
preset: thesis_full
checkpoint: segmenter_vgg16
cues: [appearance, shape, dynamics]
single_side: ignore
views: 300
steps: null  # one for each augmented sample
learning_rate: 2.0e-5
working_size: 854
patch_size: null  # whole frames
threshold: 0.4
alignment_rounds: 5
crop: null  # the checkpoint's training size
mirrored: false
semantic: false
sam_size: 320
seed: 0

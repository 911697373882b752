# @package _global_
# Larger crops, test-time mirroring and DINOv2 features.
preset: accurate
checkpoint: segmenter_accurate
cues: [appearance, shape, dynamics]
single_side: ignore
views: 24
steps: null  # one for each augmented sample
learning_rate: 2.0e-5
threshold: 0.5
alignment_rounds: 8
crop: null  # the checkpoint's training size
mirrored: true
semantic: true
seed: 0

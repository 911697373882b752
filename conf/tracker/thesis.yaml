# @package _global_
# The thesis's VGG16 on the whole frame, fine-tuned on small patches so that a CPU suffices.
preset: thesis
checkpoint: segmenter_vgg16
cues: [appearance, shape, dynamics]
single_side: ignore
views: 300
steps: 240
learning_rate: 4.0e-5
working_size: 480
patch_size: 96
threshold: 0.4
alignment_rounds: 5
crop: null  # the checkpoint's training size
mirrored: false
semantic: false
sam_size: 320
seed: 0

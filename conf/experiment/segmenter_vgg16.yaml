# @package _global_
# The thesis's parent network on a CPU: a frozen VGG16, small crops.
defaults:
  - _self_
  - override /model: thesis_segmenter
  - override /recipe: thesis_segmenter

role: segmenter_thesis
steps: 500
batch_size: 4
checkpoint_every: 125
optimizer:
  learning_rate: 2e-4

# @package _global_
# Fine-tunes the fast segmenter on data.root/images and data.root/masks.
defaults:
  - _self_
  - override /recipe: fast_segmenter

init: fast
steps: 300
batch_size: 4  # Episodes of four crops each. A multiple of the device count.
optimizer:
  learning_rate: 3e-4
  clip_norm: 2.0

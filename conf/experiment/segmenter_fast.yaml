# @package _global_
# The segmenter of the fast tracker. `sets` and `coins` are relative to data.root.
defaults:
  - _self_
  - override /model: fast_segmenter
  - override /recipe: fast_segmenter

role: segmenter_fast
recipe:
  sets: [DAVIS, train/coco]
  coins: train/coin-faces
  rendered: 0.45
steps: 10000
batch_size: 2  # Episodes of four crops each.
checkpoint_every: 1000
optimizer:
  learning_rate: 2e-3
  warmup: 0.01
  weight_decay: 0.02
  clip_norm: 2.0

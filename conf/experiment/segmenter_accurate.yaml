# @package _global_
# The segmenter of the accurate tracker: that of the fast one, trained further on larger crops.
defaults:
  - segmenter_fast
  - _self_

role: segmenter_accurate
init: fast
model:
  size: 288
steps: 4500
seed: 1
checkpoint_every: 1500
optimizer:
  learning_rate: 1e-3

# @package _global_
# TDID at full width with the authors' optimizer and a trainable backbone. For a GPU.
defaults:
  - _self_
  - override /model: thesis_tdid
  - override /recipe: tdid_thesis
  - override /optimizer: sgd

task: detection
role: detector_thesis
freeze: [block1, block2]
steps: 100000
batch_size: 5
optimizer:
  learning_rate: 1e-4
  momentum: 0.9
  weight_decay: 5e-4
  clip_norm: 10

# @package _global_
# The correlation detector's first stage, for a GPU. It has been run for a few steps only.
defaults:
  - _self_
  - override /model: correlation_tdid
  - override /recipe: correlation_tdid

task: detection
role: proposer
freeze: [block0, block1]
steps: 8000
batch_size: 16
precision: mixed_bfloat16
checkpoint_every: 1000
optimizer:
  learning_rate: 9e-4
  warmup: 0.03
  final_rate: 0.02
  weight_decay: 0.03
  clip_norm: 3.0

# @package _global_
# The proposal network of the fast and accurate detectors. With init=fast, fine-tunes it.
defaults:
  - _self_
  - override /model: fast_tdid
  - override /recipe: tdid_fast

task: detection
role: proposer
steps: 5000
batch_size: 4
checkpoint_every: 500
optimizer:
  learning_rate: 1.5e-3
  warmup: 0.02
  weight_decay: 0.02

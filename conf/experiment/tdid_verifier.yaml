# @package _global_
# The verifier of the fast and accurate detectors.
defaults:
  - _self_
  - override /model: tdid_verifier
  - override /recipe: tdid_verifier

task: detection
role: verifier
freeze: none
steps: 6000
batch_size: 64
checkpoint_every: 6000
optimizer:
  learning_rate: 4e-3
  weight_decay: 0.1

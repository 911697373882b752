# @package _global_
# The accurate detector's second verifier, which rescores the first one's top boxes.
defaults:
  - tdid_verifier
  - _self_

role: second_verifier
init: tdid_verifier
model:
  grid: 10
recipe:
  is_second_stage: true
  casts: 50
  families: 25
  whitening_views: 150
steps: 1000
optimizer:
  learning_rate: 1.5e-3

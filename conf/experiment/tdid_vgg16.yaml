# @package _global_
# TDID on a CPU: a frozen VGG16 whose features are cached, small scenes, narrow convolutions.
defaults:
  - _self_
  - override /model: thesis_tdid
  - override /recipe: tdid_thesis

task: detection
role: detector_thesis
model:
  width: 24
  proposals: 4
recipe:
  scene: 160
  targets: 2
  views: 1
  easy: true
  cached_scenes: 900
  validation_scenes: 100
steps: 1600
batch_size: 8
checkpoint_every: 1600
optimizer:
  learning_rate: 3e-3

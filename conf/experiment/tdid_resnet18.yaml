# @package _global_
# TDID with a ResNet-18 whose last two stages train. For a GPU. It has not been run at this size.
defaults:
  - _self_
  - override /model: thesis_tdid
  - override /recipe: tdid_thesis

task: detection
role: detector_thesis
model:
  backbone: resnet18
  width: 192
  proposals: 48
  normalized: true
freeze: [block0, block1]
recipe:
  scene: 256
  targets: 4
  validation_scenes: 400
  all_anchors: true
  backbone_rate: 3
steps: 10000
batch_size: 16  # Scenes, each paired with every target.
precision: mixed_bfloat16
checkpoint_every: 1000
optimizer:
  learning_rate: 1e-3
  warmup: 0.03
  final_rate: 0.01
  weight_decay: 0.05

# @package _global_
# The recurrent segmenter with its backbone, for a GPU. It has not been run at this size.
# `sets` and `assets` are relative to data.root. tools/label_training_videos.py makes one more set.
defaults:
  - _self_
  - override /model: recurrent_segmenter
  - override /recipe: recurrent_segmenter

role: segmenter_fast
freeze: [none]
recipe:
  sets: [DAVIS, DAVIS, train/davis2017, train/davis2017, train/coco, train/coco,
         train/salient, train/salient, train/salient, train/salient]
  assets: train
  frame_count: 6
steps: 15000
batch_size: 24  # Sequences, of ten crops each.
precision: mixed_bfloat16
checkpoint_every: 1000
optimizer:
  learning_rate: 1.5e-3
  warmup: 0.02
  final_rate: 0.01
  weight_decay: 0.02
  clip_norm: 2.0

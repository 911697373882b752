# @package _global_
# The thesis's parent network on a GPU: every layer, at DAVIS's own resolution.
defaults:
  - segmenter_vgg16
  - _self_

freeze: none
recipe:
  crop: 480
  least_share: 0.7
  validation_pictures: 90
steps: 20000
batch_size: 8
checkpoint_every: 1000
optimizer:
  learning_rate: 2e-5
  weight_decay: 2e-4

architecture: recurrent_segmenter
size: 224  # crop size in pixels
pretrained: true
width: 1.25  # multiplier of the decoder's channel counts
residual_blocks: 2  # additional blocks at stride 16

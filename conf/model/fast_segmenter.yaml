architecture: fast_segmenter
size: 224  # crop size in pixels
pretrained: true

architecture: thesis_segmenter
pretrained: true

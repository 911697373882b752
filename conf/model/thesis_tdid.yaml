architecture: thesis_tdid
backbone: vgg16
embedding: [cc, diff]
box_head: true
width: 512
proposals: 128
pretrained: true
normalized: false

architecture: fast_tdid
pretrained: true

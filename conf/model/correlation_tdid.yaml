architecture: correlation_tdid
pretrained: true

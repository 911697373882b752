architecture: aligned_verifier
pretrained: true

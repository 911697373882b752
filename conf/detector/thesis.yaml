# @package _global_
# TDID as published. It uses no verifier.
preset: thesis
checkpoint: tdid_vgg16
verifier: tdid_verifier
second_verifier: null  # no second verification stage
layout: false
threshold: 0.5
max_side: 1024
zoom: 1.0
scales: 1
looks: 10
second_looks: 10
max_looks: 100

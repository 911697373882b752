# @package _global_
# A proposal network, the views' layout and one verifier.
preset: fast
checkpoint: tdid_fast
verifier: tdid_verifier
second_verifier: null  # no second verification stage
layout: true
threshold: 0.63
max_side: 2048
zoom: 1.0
scales: 1
looks: 10
second_looks: 10
max_looks: 100

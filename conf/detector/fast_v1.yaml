# @package _global_
# The first release's `fast`. Saved targets without views need it.
preset: fast_v1
checkpoint: tdid_fast
verifier: tdid_verifier
second_verifier: null  # no second verification stage
layout: false
threshold: 0.63
max_side: 2048
zoom: 1.0
scales: 1
looks: 10
second_looks: 10
max_looks: 100

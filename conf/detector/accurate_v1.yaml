# @package _global_
# The first release's `accurate`. Saved targets without views need it.
preset: accurate_v1
checkpoint: tdid_fast
verifier: tdid_verifier
second_verifier: tdid_second_verifier
layout: false
threshold: 0.61
max_side: 2048
zoom: 1.2
scales: 2
looks: 30
second_looks: 10
max_looks: 100

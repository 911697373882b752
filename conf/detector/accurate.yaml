# @package _global_
# A denser image pyramid, more proposals and a second verifier.
preset: accurate
checkpoint: tdid_fast
verifier: tdid_verifier
second_verifier: tdid_second_verifier
layout: true
threshold: 0.61
max_side: 2048
zoom: 1.2
scales: 2
looks: 30
second_looks: 10
max_looks: 100

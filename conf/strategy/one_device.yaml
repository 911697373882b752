# @package _global_
# The first GPU, or the CPU.
strategy: one_device

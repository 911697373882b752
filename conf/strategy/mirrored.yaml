# @package _global_
# Every GPU of this machine.
strategy: mirrored

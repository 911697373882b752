# @package _global_
# mirrored if there are several GPUs, otherwise one_device.
strategy: auto

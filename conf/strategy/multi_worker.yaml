# @package _global_
# The cluster in TF_CONFIG.
strategy: multi_worker

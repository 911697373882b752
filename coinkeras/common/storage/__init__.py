"""Atomic writes, tensor files and downloads."""

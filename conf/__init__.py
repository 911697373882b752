"""The commands' Hydra configs, installed as coinkeras.conf."""

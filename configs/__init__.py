"""Hydra configuration, installed as `facegan.configs`."""

"""Describing what a face does over time, and giving the same expressions to another face."""

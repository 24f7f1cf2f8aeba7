"""Scoring protocols, baselines and reports."""

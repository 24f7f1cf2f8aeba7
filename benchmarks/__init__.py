"""Timings; not installed."""

"""Cumulative zero-shot decoding and RSA for MNE-Python."""

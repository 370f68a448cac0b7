"""Indexed minimum empirical divergence (IMED) in MDPs."""

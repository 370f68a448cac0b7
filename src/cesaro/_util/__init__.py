"""Plumbing that knows nothing of MDPs: arrays, options, files, text and tables."""

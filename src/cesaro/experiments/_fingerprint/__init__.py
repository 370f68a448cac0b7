"""Fingerprints of learners, which decide whether a stored run was made by the same code.

A fingerprint digests both the source files that a learner can use (`sources`) and the objects that
it reaches in memory (`objects`). Source alone would miss a notebook's cells, a value set by another
module, and a module that was edited but not reloaded. Objects alone would miss whatever is reached
in a way that the bytecode does not show.
"""

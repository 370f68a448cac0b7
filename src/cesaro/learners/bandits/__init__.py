"""Learners for bandits, which are MDPs of one state. A pair is then an arm."""

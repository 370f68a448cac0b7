"""The compiled loops, and what they draw from."""

"""A trial's file, and the trial as replayed from it."""

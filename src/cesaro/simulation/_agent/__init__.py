"""The parts of an `Agent`: its labels, its substitute actions and its file."""

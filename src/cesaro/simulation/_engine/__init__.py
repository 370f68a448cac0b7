"""The inside of a simulation: samplers, compiled loops, and the drivers that call learners."""

"""Q-learning for the average reward."""

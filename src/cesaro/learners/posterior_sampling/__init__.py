"""Learners that plan in an MDP drawn from a posterior."""

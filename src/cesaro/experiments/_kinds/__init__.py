"""What an experiment needs from each kind of model: MDPs and linear systems."""

"""An MDP's structure, whatever its rewards: class, end components, diameter, mixing."""

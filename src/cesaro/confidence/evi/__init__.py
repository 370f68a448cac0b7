"""Extended value iteration (Jaksch, Ortner and Auer, 2010), and its confidence sets."""

"""General numerics: sparse rows, graphs, linear systems and extended precision."""

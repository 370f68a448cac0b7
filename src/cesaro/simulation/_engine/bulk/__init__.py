"""Bulk sampling: drawing the counts of a long episode exactly, without drawing its steps.

- `path_expression` writes the whole future of a policy as one random regular expression.
- `prefix_search` draws how often each part of it is used before the episode ends.
- `variates` holds the distributions of those counts.
- `regret` turns counts into regret.
- `leaps` decides when to use all this, and adds the result to the run.
"""

"""Boone and Maillard's optimization problem, as a linear program with infinitely many constraints.

The *optimal pairs* are those that are recurrent under some optimal policy. The *minor* merges each
of their end components into one *node*, and keeps the other pairs. Every other state is a node by
itself. The constant is the least ``sum of rate * gap`` over the minor's pairs, subject to

    navigation:   the rates into each node equal the rates out of it,
    information:  sum of rate * KL(true law || law in M') >= 1, for each confusing model M'.

A confusing model M' keeps the laws of the optimal pairs, and has a higher optimal gain than g.
Its optimal bias u then satisfies ``r' + p' u > g + u(s)`` for some pair at every state.
Conversely, any u and policy that satisfy this inequality prove a higher gain. Raising u at a state
only helps the pairs that lead there. So u may be taken as the true bias plus a *potential* w that
is constant on each node, and that is high enough for every pair z to have

    slack_z(w) = gap_z + w(node of z) - p_z w >= 0.

Up to a constant, such potentials form a bounded polytope. With ``k_z(w)`` the least divergence that
raises pair z by its slack, the information constraint says that for each w in the polytope

    information(w) = sum over the nodes of  min over the node's pairs of  rate_z k_z(w)  >= 1.

So each w, with one pair for each node, gives a linear constraint on the rates: a *cut*. Any set of
cuts gives a lower bound on the constant. Any rates that satisfy every cut give an upper bound.
"""

import numpy as np
import pytest
from hardness_models import kernel_of, policies, small_model
from scipy import sparse

from cesaro import MDP, ModelError, envs
from cesaro.planning import classify, violation


def closure(edges):
    reach = edges | np.eye(len(edges), dtype=bool)
    for _ in range(4):
        reach = reach @ reach
    return reach


def recurrent(reach):
    return (reach <= reach.T).all(axis=1)


def has_positive_column(edges):
    """Whether a high power of the kernel has one: the chain has one aperiodic closed class."""
    for _ in range(8):
        edges = edges @ edges
    return edges.all(axis=0).any()


def by_brute_force(mdp):
    table = mdp.transitions.toarray() > 0
    graphs = [table[mdp.state_ptr[:-1] + policy] for policy in policies(mdp)]
    reaches = [closure(graph) for graph in graphs]
    anyhow = closure(np.any(graphs, axis=0))
    lasting = np.any([recurrent(reach) for reach in reaches], axis=0)
    return {
        "ergodic": all(reach.all() for reach in reaches),
        "uniformly ergodic": all(map(has_positive_column, graphs)),
        "unichain": all(reach.all(axis=0).any() for reach in reaches),
        "communicating": anyhow.all(),
        "weakly communicating": anyhow[np.ix_(lasting, lasting)].all(),
    }


def test_every_verdict_and_witness_agrees_with_brute_force():
    seen = set()
    for seed in range(300):
        mdp = small_model(seed, most_states=6)
        verdicts = classify(mdp)
        assert verdicts.pop("multichain").holds is not verdicts["unichain"].holds
        holds = {kind: verdict.holds for kind, verdict in verdicts.items()}
        assert holds == by_brute_force(mdp), seed
        seen.add(tuple(holds.values()))
        for verdict in verdicts.values():
            if verdict.holds:
                continue
            if verdict.policy is None:
                edges = np.any([kernel_of(mdp, policy) > 0 for policy in policies(mdp)], axis=0)
            else:
                edges = kernel_of(mdp, verdict.policy) > 0
            reach = closure(edges)
            if "period" in verdict.reason:
                assert not has_positive_column(edges)
            elif "apart" in verdict.reason:
                assert not (reach[verdict.states[0]] & reach[verdict.states[1]]).any()
            else:
                assert not reach[verdict.states[1], verdict.states[0]]
    assert len(seen) >= 8


def test_riverswim_is_uniformly_ergodic_but_not_ergodic():
    river = envs.riverswim(6)
    assert violation(river, "uniformly ergodic") is None
    assert violation(river, "communicating") is None
    assert violation(river, "ergodic").startswith("the model is not ergodic (some policy never")


def test_a_model_can_be_unichain_with_no_state_that_every_policy_visits():
    P = np.zeros((3, 2, 3))
    for state in range(3):
        for action in range(2):
            P[state, action, [state, (state + 1 + action) % 3]] = 0.5
    verdicts = classify(MDP(P, np.zeros((3, 2))))
    assert verdicts["uniformly ergodic"].holds
    assert verdicts["ergodic"].holds is False


def test_a_period_that_only_one_policy_has_is_found():
    n = 12
    P = np.zeros((n, 3, n))
    for state in range(n):
        P[state, :, (state + 1) % n] = 0.5
        for action, jump in enumerate(np.roll([4, 2, 3], state)):
            P[state, action, (state + jump) % n] = 0.5
    verdicts = classify(MDP(P, np.zeros((n, 3))))
    assert verdicts["ergodic"].holds
    assert verdicts["uniformly ergodic"].reason.endswith(("period 2", "period 3"))


def test_a_long_ring_is_found_ergodic():
    n = 50_000
    ahead = sparse.eye_array(n, k=-1) + sparse.eye_array(n, k=n - 1)
    ring = MDP.from_pairs((ahead + sparse.eye_array(n)) / 2, np.zeros(n), np.arange(n + 1))
    assert [kind for kind, it in classify(ring).items() if not it.holds] == ["multichain"]


def test_messages_use_the_labels():
    mdp = MDP([[[0, 1]], [[0, 1]]], [[0], [1]], state_labels=["{new}", "worn"])
    assert violation(mdp, "communicating") == (
        "the model is not communicating (state {new} cannot be reached from state worn)"
    )
    with pytest.raises(ModelError, match="did you mean 'ergodic'"):
        violation(mdp, "ergodik")

"""Chaos mode as a user of epy meets it."""

import epy
from epy import coreid, numcores, offload, probe, recv, send


@offload
def order_of_arrival():
    """A race: core 0 takes the others' messages in whatever order it finds them."""
    order = []
    if coreid():
        send(coreid(), 0)
        return order
    while len(order) < numcores() - 1:
        for peer in range(1, numcores()):
            if probe(peer):
                order.append(recv(peer))
    return order


def three_launches(seed):
    with epy.Device("sim", chaos=seed), epy.profile() as profile:
        orders = tuple(tuple(order_of_arrival()[0]) for _ in range(3))
    assert all(sorted(order) == list(range(1, 16)) for order in orders)
    return orders, tuple(profile.cycles)


def test_the_same_seed_gives_the_same_run_and_others_give_other_winners():
    runs = [three_launches(seed) for seed in range(5)]
    assert runs == [three_launches(seed) for seed in range(5)]
    assert len({orders for orders, _ in runs}) == len({cycles for _, cycles in runs}) == 5

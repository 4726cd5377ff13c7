from hypothesis import given
from hypothesis import strategies as st

from crawlctl.rules.pace import NO_LEASE, Lease, Pace, backoff, connections_for


@given(
    st.builds(Pace, st.sampled_from([0, 1]), st.integers(1, 9)),
    st.lists(st.tuples(st.integers(0, 3), st.booleans()), max_size=40),
)
def test_in_any_order_of_asking_the_leases_never_exceed_the_pace(pace, asks):
    leases = {}
    for worker, wants in asks:
        had = leases.get(worker, NO_LEASE)
        leases[worker] = had._replace(wants=wants)
        granted = connections_for(worker, list(leases.items()), pace)
        leases[worker] = Lease(wants, granted, granted > 0)
        assert sum(lease.connections for lease in leases.values()) <= pace.per_origin
        assert not pace.delay or sum(lease.sending for lease in leases.values()) <= 1


def test_workers_that_all_want_an_origin_come_to_share_it_evenly():
    leases = {1: Lease(True, 16, True), 2: Lease(True, 0, False), 3: Lease(True, 0, False)}
    for worker in leases:
        granted = connections_for(worker, list(leases.items()), Pace(0, 16))
        leases[worker] = Lease(True, granted, True)
    assert [lease.connections for lease in leases.values()] == [6, 5, 5]


def test_backoff_doubles_up_to_a_minute():
    assert [backoff(failures, 600) for failures in (0, 1, 2, 6, 10**6)] == [1, 2, 4, 60, 60]

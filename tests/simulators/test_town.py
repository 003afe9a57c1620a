import pytest

from airquilt.store import Store, network
from airquilt_agent.protocol.errors import InputError
from airquilt_sim import town
from airquilt_sim.troubles import BROKEN


def test_a_fleet_too_small_to_hold_the_fault_is_refused(tmp_path):
    with Store(tmp_path, create=True) as store:
        with pytest.raises(InputError, match="--nodes 8 or more"):
            town.populate(store, 0, 7, days=1, troubles=[BROKEN])
        assert not network.nodes(store)

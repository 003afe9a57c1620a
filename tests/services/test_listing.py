"""A screenful of nodes."""

from airquilt.core.times import now_ms
from airquilt.services.nodes.fleet import node_rows
from airquilt.services.nodes.listing import Listing, list_nodes
from airquilt.store import network
from records import deliver, enrol


def test_a_screenful_has_the_rows_of_the_whole_list_searched_and_sorted(store):
    for number in range(1, 13):
        enrol(store, f"Node {number}")
    for name in ("Node 3", "Node 11"):
        deliver(store, name, {"pm25 (ug/m3)": [5]})
    network.revoke(store, "Node 2")
    network.set_note(store, "Node 7", "By the SCHOOL gate")
    later_ms = now_ms() + 10**7
    whole = {row["name"]: row for row in node_rows(store, now_ms=later_ms)}

    def listed(**asked):
        rows, total = list_nodes(store, Listing(**asked), now_ms=later_ms)
        assert rows == [whole[row["name"]] for row in rows]
        return [int(row["name"].split()[1]) for row in rows], total

    assert listed(limit=3, offset=8) == ([9, 10, 11], 12)
    assert listed(limit=3, offset=50) == ([], 12)
    assert listed(limit=3, sort="state") == ([3, 11, 1], 12)
    assert listed(limit=1, sort="state", reverse=True) == ([2], 12)
    assert listed(state="silent") == ([3, 11], 2)
    assert listed(search="gate  school") == ([7], 1)
    assert listed(limit=1, sort="note", reverse=True) == ([7], 12)
    for sort in ("aqi", "backlog", "clock", "site", "last_seen"):
        assert listed(limit=2, sort=sort) == ([1, 2], 12)

"""The declared schema, upgrades to it, and Core statements."""

import pytest
from sqlalchemy import Index, delete, func, insert, inspect, select, text, update

from airquilt.store import Store, backup, migrations, network, overlays
from airquilt.store.compaction import compact
from airquilt.store.database import DATABASE_ERRORS, remember_database
from airquilt.store.schema import tables
from airquilt.store.schema.areas import areas
from airquilt.store.schema.columns import FLAG, INT, JSON, METADATA, TEXT, column, reference, serial, table
from airquilt.store.schema.network import nodes
from airquilt_agent.protocol.errors import InputError
from old_stores import old_store
from records import deliver, enrol

pytestmark = pytest.mark.parametrize("database", ["sqlite", "postgresql"], indirect=True)


def shape(folder):
    """All that the database tells of its tables."""
    with Store(folder, create=True) as store, store.backend.core() as connection:
        found = inspect(connection)

        def of(name):
            keys = found.get_pk_constraint(name)["constrained_columns"]
            return (
                {
                    c["name"]: (repr(c["type"]), c["default"], c["nullable"] and c["name"] not in keys)
                    for c in found.get_columns(name)
                },
                keys,
                sorted((k["constrained_columns"], k["referred_table"]) for k in found.get_foreign_keys(name)),
                sorted(
                    (index["column_names"], index["unique"], [*map(str, index["dialect_options"].values())])
                    for index in found.get_indexes(name, include_auto_indexes=True)
                    if index.setdefault("dialect_options", {}) is not None
                ),
            )

        return {
            name: of(name)
            for name in (*found.get_table_names(), *found.get_view_names())
            if "_q1" not in name
        }


@pytest.mark.parametrize("version", [1, 2, 3])
def test_an_upgraded_store_has_the_shape_of_a_new_one(tmp_path, database, version, request):
    with old_store(tmp_path / "data", database, version) as add:
        add("nodes", "name, address, added_ms", [("revoked agent", "ab12", 0), ("station", None, 0)])
    if database:
        remember_database(tmp_path / "new", request.getfixturevalue("postgres").empty())
    assert shape(tmp_path / "data") == shape(tmp_path / "new")
    with Store(tmp_path / "data") as store:
        assert [node.source for node in network.nodes(store)] == ["agent", "file"]


def test_an_upgrade_that_fails_leaves_the_old_store_as_it_was(tmp_path, database, monkeypatch):
    with old_store(tmp_path / "data", database, 2) as add:
        add("nodes", "name, added_ms", [("a", 0)])
    with monkeypatch.context() as patch:
        patch.setitem(migrations.DATA_STEPS, 4, ("DELETE FROM nodes", "SELECT nonsense"))
        with pytest.raises(InputError, match="nonsense"):
            Store(tmp_path / "data")
    with Store(tmp_path / "data") as store:
        assert [node.name for node in network.nodes(store)] == ["a"]


@pytest.fixture
def later(store, monkeypatch):
    """A table of a later release, to which the store has been upgraded."""
    monkeypatch.setattr(migrations, "VERSION", migrations.VERSION + 1)
    declared = table(
        "later",
        serial(),
        column("order", TEXT),
        column("count", INT, default=7),
        column("on", FLAG, default=0),
        column("body", JSON, nullable=True),
        reference("node", "nodes", nullable=True),
        Index("later_order", "order", unique=True),
    )
    Store(store.folder).close()
    yield declared
    METADATA.remove(declared)


def test_core_statements_keep_types_and_share_the_transaction(store, later):
    odd = "Żółw's ?1 %s $1 :a\0"
    added = store.run(insert(later).values(order=odd, on=True, body={"a": [1]}).returning(later.c.id))
    assert added.scalar_one() == 1
    assert store.run(select(later).where(later.c.on == 1)).all() == [
        (1, odd.replace("\0", "\ufffd"), 7, True, {"a": [1]}, None)
    ]
    store.upsert(later, {"order": odd, "count": 2**60}, {"order": "b", "count": 1}, keys=["order"])
    store.upsert(later)
    store.run_many(insert(later), [])
    with pytest.raises(KeyError), store.writing() as sql:  # noqa: PT012
        assert store.run(delete(later)).rowcount == 2
        assert sql.execute("SELECT count(*) FROM later").fetchone() == (0,)
        store.load("later", '"order"', [("loaded",)])
        assert store.run(select(later.c.order)).scalars().all() == ["loaded"]
        raise KeyError
    assert store.run(select(func.max(later.c.count), func.count())).one() == (2**60, 2)


def test_a_failed_statement_raises_a_database_error_that_quotes_no_value(store):
    add = insert(nodes).values(name="a", key=b"secret", added_ms=0)
    store.run(add)
    for statement in (add, text("SELECT nonsense")):
        with pytest.raises(DATABASE_ERRORS) as raised, store.writing():  # noqa: PT012
            store.run(update(nodes).values(note="lost"))
            store.run(statement)
        assert "secret" not in str(raised.value)
    assert network.get_node(store, "a").note == ""


def test_backups_and_moves_take_along_any_declared_table(store, later, tmp_path, postgres):
    store.run(insert(later).values(order="a", body=[1]))
    store.run(insert(areas).values(name="Old town", kind="district", geometry={"type": "Polygon"}))
    backup.back_up(store, tmp_path / "copy")
    counts = backup.move_store(tmp_path / "copy", postgres.empty())
    assert (counts["later"], counts["areas"]) == (1, 1)
    with Store(tmp_path / "copy") as moved:
        moved.run(insert(later).values(order="b"))
        assert moved.run(select(later.c.id, later.c.body).order_by(later.c.id)).all() == [(1, [1]), (2, None)]


def test_what_plain_sql_has_stored_is_of_the_declared_types(store):
    enrol(store, "a")
    deliver(store, "a", {"pm25": [1]})
    overlays.add_calibration(
        store, "a", "pm25", "{}", "Twice the reading.", start_ms=0, fitted_ms=None, now_ms=0
    )
    overlays.add_verdict(store, "a", "", 0, 1, good=True, now_ms=0)
    compact(store)
    rows = {each.name: store.run(each.select()).all() for each in tables()}
    assert rows["calibrations"][0].summary == "Twice the reading."
    assert rows["verdicts"][0].good is True


def test_a_store_of_a_later_release_is_refused(store, later, monkeypatch):
    monkeypatch.undo()
    with pytest.raises(InputError, match="newer airquilt"):
        Store(store.folder)

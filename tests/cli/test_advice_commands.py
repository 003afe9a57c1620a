import csv
import io

from airquilt.store import Store
from airquilt_sim.city import City
from records import START, store_cube


def test_advice_is_followed_through_by_commands(rig):
    city = City(1)
    with Store(rig.data, create=True) as store:
        store_cube(store, city.history(city.sites(8), 3600 * START, 12))
    (posts := rig.folder / "posts.csv").write_text(
        "name,lat,lon,Cost,forbidden\n"
        + "".join(
            f"post {n},{41.97 + n / 150},{-15.04 + n % 4 / 40},300,{'yes' * (n == 0)}\n" for n in range(9)
        )
    )

    def rows(*arguments):
        return list(csv.DictReader(io.StringIO(rig.cli(*arguments, "--format", "csv"))))

    plan = "place", "--candidates", posts, "--quantity", "no2", "--moves", 0, "--budget", 1000, "--save"
    built, refused, _ = (row["site"] for row in rows(*plan))
    rig.cli("advice", "installed", built)
    rig.cli("advice", "rejected", refused, "--note", "No power.")
    left = [row["site"] for row in rows("export", "advice")]
    assert len(left) == 2
    assert not {built, refused, "post 0"} & set(left)
    assert [(row["site"], row["state"]) for row in rows("advice", "list")] == [
        (refused, "rejected"),
        (built, "installed"),
    ]
    assert f"1 {left[0]}" in rig.cli("advice", "sheet", "--format", "gpx")
    assert "no room" in rig.cli("place", "--spacing", 90_000, "--save", fails=True)
    assert "neither" in rig.cli("advice", "undo", left[0], fails=True)
    rig.cli("advice", "undo", built)
    assert len(rows("export", "advice")) == 3

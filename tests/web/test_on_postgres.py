from airquilt.web.app import create_app
from rig import cli


def test_the_api_answers_alike_on_postgresql(api, folder, store, postgres, names):
    node = {"node": names["faulty"]}
    asked = {"nodes": {}, "node": node, "node/series": node | {"quantity": "no2"}, "alerts": {}, "map": {}}
    asked |= {"advice": {}, "patterns": {}, "streets.geojson": {}, "imports": {}}
    before = {path: api.get(path, **query) for path, query in asked.items()}
    cli("move-store", "--database", postgres.empty(), "--data", folder)
    moved = type(api)(create_app(folder), api.token)
    assert {path: moved.get(path, **query) for path, query in asked.items()} == before
    assert moved.get("history", site="twin")["sites"]
    assert moved.get("status")["streets"]
    job = moved.finished(moved("DELETE", f"imports/{before['imports'][0]['number']}"))
    assert job["result"]["removed_stations"] == ["twin"]
    assert [row["author"] for row in moved.get("activity", search="UNDID import")] == ["operator (token 1)"]
    browser, link = moved.app.test_client(), moved.post("users", {"name": "Ada", "role": "viewer"})["link"]
    browser.post(link, data={"password": "three unrelated words"})
    assert browser.get("/api/v1/me/alerts").json["topics"] == []
    assert browser.post("/login", data={"name": "Ada", "password": "wrong"}).status_code == 401
    moved.post("user/remove", {"name": "Ada", "confirm": True})
    moved.get(f"jobs/{10**30}", status=404)

"""Schemathesis on every operation. For a longer run: FUZZ_EXAMPLES=200 pytest tests/web/test_openapi.py"""

import os
import re
from pathlib import Path

import pytest
import schemathesis
from flask import Response
from hypothesis import HealthCheck, Phase, given, settings, strategies
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import response_schema_conformance, status_code_conformance

from airquilt.core.times import now_ms
from airquilt.store import jobs, tokens

EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", "4"))
CHECKS = [not_a_server_error, status_code_conformance, response_schema_conformance]


def test_every_operation_is_described_and_in_the_manual(api, app):
    spec, manual = api.get("openapi.json"), (Path(__file__).parents[2] / "docs/api.md").read_text()
    routes = {re.sub("<(int:)?(.*?)>", r"{\2}", rule.rule) for rule in app.url_map.iter_rules()}
    assert {path for path in routes if path.startswith("/api/")} == {*spec["paths"], "/api/v1/openapi.json"}
    for path, operations in spec["paths"].items():
        assert f"`{path.removeprefix('/api/v1/')}`" in manual
        assert all(operation["summary"].endswith(".") for operation in operations.values()), path
    assert {*re.findall("#/components/schemas/([^']+)", str(spec))} <= spec["components"]["schemas"].keys()


@pytest.mark.timeout(3000)
def test_no_request_ends_in_a_server_error(app, store, names, monkeypatch):
    def finish_at_once(store, kind, *_, files=None, ticket=None):
        """The work itself has its own tests, and would take a process each time."""
        if files:
            files.cleanup()
        jobs.end(store, number := jobs.add(store, kind, now_ms=now_ms()), "done", "", now_ms=now_ms())
        return number

    monkeypatch.setattr(app.extensions["jobs"], "start", finish_at_once)
    schema = schemathesis.openapi.from_dict(app.spec)
    # Schemathesis leaves a streamed response open, and with it the store's connection.
    schema.app = lambda environ, start: Response.from_app(app, environ, buffered=True)(environ, start)
    # Random text never names a node or a time, and so would stop at the first check.
    times = ["0001-01-01", "9999-12-31T23:59-23:00", "1969-12-31T23:30", "2026-03-29T02:30", "2040-01-01"]
    real = {
        "node": [*names.values(), "twin"],
        "site": ["twin"],
        "quantity": ["aqi", "no2", "pm25", "no2_raw"],
    }
    real |= dict.fromkeys(("from", "to", "at", "since", "time"), times)
    answered = set()
    for operation in (found.ok() for found in schema.get_all_operations()):
        headers = {"Authorization": f"Bearer {tokens.issue(store, 'api', now_ms=now_ms())}"}
        modes = [operation.as_strategy(generation_mode=mode) for mode in schemathesis.GenerationMode]

        @settings(max_examples=EXAMPLES, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
        @given(case=strategies.one_of(modes), chance=strategies.randoms(), headers=strategies.just(headers))
        def ask(case, chance, headers):
            for values in (case.query, case.body):
                for name in sorted(real.keys() & values.keys()) if isinstance(values, dict) else ():
                    if chance.random() < 0.8:
                        values[name] = chance.choice(real[name])
            if case.call_and_validate(headers=headers, checks=CHECKS).status_code < 300:
                answered.add(case.operation.label)

        ask()
    assert len(answered) > 25  # Were all refused at the door, nothing would have been tested.


def test_answers_have_the_shape_that_the_document_gives(api, app, names):
    """The fuzzer seldom names a real node, quantity and place all at once."""
    schema, node = schemathesis.openapi.from_dict(app.spec), {"node": names["faulty"]}
    plain = ["nodes", "sites", "alerts", "faults", "patterns", "trends", "forecasts/skill", "advice", "map"]
    plain += ["history", "map/period"]
    place = {key: api.get("node", **node)[key] for key in ("lat", "lon")}
    queries = {path: {} for path in (*plain, "status", "tokens")} | {"node": node, "map/point": place}
    queries |= {"node/series": node | {"quantity": "no2"}, "forecasts": {"quantity": "aqi"}}
    for name, query in queries.items():
        path = f"/api/v1/{name}"
        assert app.spec["paths"][path]["get"]["responses"]["200"]["content"]["application/json"]["schema"]
        with api.client.get(path, query_string=query) as response:
            assert response.status_code == 200
            assert response.json, path
            schema[path]["GET"].validate_response(response)

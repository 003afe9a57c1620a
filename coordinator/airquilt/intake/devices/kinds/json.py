"""A script's own JSON: one object, a list of them, or such a list under `readings`."""

import math
from collections.abc import Iterator

from airquilt.intake.devices.kind import (
    Kind,
    Message,
    Step,
    Unreadable,
    Value,
    document,
    leaves,
    number,
    stated_ms,
)

TIME_KEYS = ("time", "timestamp", "ts", "datetime")
EXAMPLE = '\'{{"pm25": 12.5, "temperature": 8.2, "no2_ppb": 17}}\''


def read(message: Message) -> Iterator[Value]:
    given, problem = document(message), None
    rows = given if isinstance(given, list) else given.get("readings", [given])
    for row in rows:
        try:
            stated = [row.pop(key) for key in [*row] if key.lower() in TIME_KEYS]
            if not stated and len(rows) > 1:
                raise Unreadable("where a message has several readings, each needs its `time`")
            time_ms = stated_ms(stated[0], message.zone) if stated else None
            if not 0 <= (period_s := number(row.pop("period_s", 0))) <= 366 * 86_400:
                raise Unreadable("`period_s` must be a number of seconds, up to a year")
            if None not in row.values() and not any(math.isfinite(value) for _, value in leaves(row)):
                raise Unreadable('a reading holds no number; write it like {"pm25": 12.5}')
            yield from (
                Value(name, None, value, time_ms, "", round(1000 * period_s)) for name, value in leaves(row)
            )
        except Unreadable as error:
            problem = error
    if problem:
        raise problem


POST = Step(
    "Post an object of numbers. A list of such objects needs a `time` in each.",
    f"curl -u {{username}}:{{password}} -d {EXAMPLE} {{url}}",
)
PUBLISH = Step(
    "Or publish the same.", f"mosquitto_pub -L {{login_url}}/{{topic}}{{cafile}} -q 1 -m {EXAMPLE}"
)
KIND = Kind("Plain JSON", read, 3600, (POST,), (PUBLISH,), topic="devices/{sender}", tls=True, mapped=True)

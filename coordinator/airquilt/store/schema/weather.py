"""The city's weather. Its values are those at the start of an hour, which is counted from 1970."""

from airquilt.store.schema.columns import BLOB, INT, REAL, TEXT, column, table

weather = table(
    "weather",
    column("hour", INT, primary_key=True),
    column("name", TEXT, primary_key=True),
    column("value", REAL),
)

weather_forecasts = table(
    "weather_forecasts",
    column("issued", INT, primary_key=True),  # The hour during which it was known.
    column("name", TEXT, primary_key=True),
    column("leads", BLOB),  # Little-endian float32, for 1, 2, 3... hours after that hour's start.
)

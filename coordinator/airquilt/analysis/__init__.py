"""Pure functions on arrays. Nothing here knows of SQL, MQTT, files or Flask."""

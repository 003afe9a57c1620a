"""Pure functions on arrays. Nothing here knows of SQL, MQTT, files or Flask.

Modules that light commands reach write `import scipy`, which loads each of its parts only on first use.
"""

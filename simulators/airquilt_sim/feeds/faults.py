"""What the stand-ins can be told, apart from them so that the command's help is quick."""

KEY = "simulated-key"
SERVICES = ("towns", "sensor-community", "openaq", "open-meteo", "purpleair")
FAULTS = {
    "refuse": "every key is refused",
    "limit": "requests get 429, and are told to wait 30 s",
    "error": "requests get 503",
    "hang": "requests get no answer",
    "drop": "connections are closed unanswered",
    "garbage": "replies are a web page",
    "empty": "replies have no rows",
    "revised": "OpenAQ's values are a tenth lower, with each day's first withdrawn, and the weather a degree warmer",
}

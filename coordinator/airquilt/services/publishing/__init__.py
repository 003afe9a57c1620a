"""Latest values and advice on MQTT, for Home Assistant and other tools."""

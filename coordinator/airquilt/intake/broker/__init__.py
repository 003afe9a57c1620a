"""What nodes connect to by MQTT: the embedded broker, Mosquitto, and the listener for devices."""

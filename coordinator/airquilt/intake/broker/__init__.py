"""The broker that nodes connect to: the embedded one, or Mosquitto with its certificates."""

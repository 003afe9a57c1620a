"""The node agent: reads serial boards, caches their readings and delivers them over MQTT."""

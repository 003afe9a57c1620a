"""What nodes and the coordinator agree on. The coordinator imports nothing else from the agent."""

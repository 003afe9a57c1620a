"""Long work, each piece in a process of its own, so that it holds up no request."""

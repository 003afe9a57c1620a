"""Named users: their accounts, their passwords, and the history of what they changed."""

"""Live traffic as an input: what is kept of it, when a conversation is over, and which calls are our own."""

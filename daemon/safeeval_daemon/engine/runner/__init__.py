"""Runs steps: within each endpoint's limits and the budget, with retries, one attempt to an event."""

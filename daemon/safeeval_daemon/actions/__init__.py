"""What people decide. Each action is an event, and takes effect with or without a daemon."""

"""The running process: the monitor with its watchers, its HTTP server and its webhook."""

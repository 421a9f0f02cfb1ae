"""What the monitor is told: the folder of regulations, the registry of models, the config and the clock."""

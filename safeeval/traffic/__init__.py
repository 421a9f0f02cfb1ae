"""Real conversations: reading them from traces and files, masking them, and choosing a sample."""

"""Erasing transcripts: on request, and when they pass the retention period."""

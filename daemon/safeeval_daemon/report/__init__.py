"""The report that is handed to an auditor: one model under one regulation, in one file."""

"""Inquiries into a model's failures. Each is a procedure that is run again whenever its calls have ended."""

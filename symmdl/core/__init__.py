"""Errors, the formula parser, file readers and time-limited workers."""

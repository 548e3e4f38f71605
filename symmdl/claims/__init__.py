"""Statements, the checks that decide them, and their verdicts."""

"""Exponential families and what can be derived about them exactly."""

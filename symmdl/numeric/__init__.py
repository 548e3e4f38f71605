"""Estimates computed from their definitions, and measured orders of convergence."""

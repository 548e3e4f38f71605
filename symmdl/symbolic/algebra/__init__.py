"""Terminating algebra on a region: signs, simplification, inversion and integration."""

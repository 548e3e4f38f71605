"""Exact and high-precision calculus for any formula. Nothing here knows about families."""

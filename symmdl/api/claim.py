"""A claim of your own, stated in Python."""

from symmdl.claims.user import claim

__all__ = ["claim"]

"""Decoders. Each sees only the received words and the dictionary."""

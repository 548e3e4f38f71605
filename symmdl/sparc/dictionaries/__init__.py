"""Dictionaries: the matrices whose columns are superposed."""

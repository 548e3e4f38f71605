"""Claims about sparse superposition codes."""

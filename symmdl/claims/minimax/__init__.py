"""The report's claims on stochastic complexity and minimax codes."""

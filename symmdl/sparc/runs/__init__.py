"""Monte Carlo runs: frames, batches, workers and the file that keeps their counts."""

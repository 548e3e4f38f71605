"""What theory predicts, computed without simulation."""

"""The parts of 0.1's databases."""

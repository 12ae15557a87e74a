"""Commands that make, check, move and upgrade a desk. No tick needs them."""

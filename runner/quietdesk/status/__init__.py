"""How the desk is doing, what it did and what that cost, as plain data and as a page."""

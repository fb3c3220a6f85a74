"""How many more whole units fit, and who gets them."""

"""Training the generator and drawing from it."""

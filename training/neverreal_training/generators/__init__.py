"""Generator families, and what they share. `families.py` is the table."""

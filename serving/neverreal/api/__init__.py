"""The HTTP layer, the same in front of both back ends."""

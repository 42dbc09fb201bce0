"""The compiled parts of the neighbour graph."""

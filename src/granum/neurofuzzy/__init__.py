"""Fuzzy inference systems, written by hand or learned, and the bipolar and perception-based classifiers."""

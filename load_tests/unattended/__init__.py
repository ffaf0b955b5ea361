"""Accuracy with nobody watching: few labels, wrong labels and padded spam."""

"""Whole-model operations: back up, restore, merge and verify."""

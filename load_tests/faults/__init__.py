"""Checks that counts stay exact while replicas and Redis are struck."""

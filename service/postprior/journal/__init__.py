"""The record of recent verdicts. It is outside the model: in no log, checksum or backup."""

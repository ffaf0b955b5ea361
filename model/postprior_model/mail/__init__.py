"""Turns raw mail or plain text into a `Message`."""

from postprior_model.mail.reader import IDENTITY_VERSION, read_mail, read_text, unwrap_report

__all__ = ["IDENTITY_VERSION", "read_mail", "read_text", "unwrap_report"]

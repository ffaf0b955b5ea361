"""Turns raw mail or plain text into a `Message`."""

from postprior_model.mail.identity import IDENTITY_VERSION
from postprior_model.mail.reader import read_mail, read_mails, read_text, unwrap_report

__all__ = ["IDENTITY_VERSION", "read_mail", "read_mails", "read_text", "unwrap_report"]

"""SpamAssassin's spamd protocol, and the dialect of it that Exim speaks to rspamd."""

"""Front doors in the protocols that mail servers already speak: rspamd's and spamd's."""

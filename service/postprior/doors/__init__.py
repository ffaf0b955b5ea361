"""The ways in: HTTP, rspamd, spamd and the console. They translate, and decide nothing."""

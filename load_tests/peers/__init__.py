"""Other filters, with their Bayes part alone, offline, and empty for one `with` block.

None reads the system's configuration. The servers listen on loopback, load no network module, and
have a resolver that is a loopback socket of this process. Debian's packages are
`rspamd spamd bogofilter redis-server`.
"""

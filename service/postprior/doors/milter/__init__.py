"""The milter protocol, as Postfix, Sendmail and Stalwart speak it."""

"""What a mail client shows of HTML."""

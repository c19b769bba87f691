"""Every plot, page, window and sentence of results."""

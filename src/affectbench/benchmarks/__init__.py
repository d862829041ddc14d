"""One module per paper: its protocols and published figures."""

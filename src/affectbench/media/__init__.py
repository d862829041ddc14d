"""The one image decoder."""

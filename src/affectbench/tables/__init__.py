"""The one table reader, and its writer."""

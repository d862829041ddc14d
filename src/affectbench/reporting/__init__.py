"""Reports: one document, composed from run folders, and a writer for each format."""

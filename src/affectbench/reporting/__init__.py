"""Results as HTML, Markdown, LaTeX and CSV."""

"""An evaluation as text, CSV, LaTeX and HTML."""

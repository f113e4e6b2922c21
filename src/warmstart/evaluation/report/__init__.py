"""The one report of `evaluate`, `tune` and `study`, as text, LaTeX and HTML."""

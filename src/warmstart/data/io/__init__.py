"""Reading tables from files and frames."""

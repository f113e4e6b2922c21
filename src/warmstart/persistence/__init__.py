"""The formats that warmstart stores, and their migrations."""

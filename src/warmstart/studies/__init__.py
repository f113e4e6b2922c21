"""The papers' tables and figures, on any data. `docs/reference/evaluation.md` describes them."""

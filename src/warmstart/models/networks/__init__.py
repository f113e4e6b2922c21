"""The torch side of each model, under the same file name. Only fitting imports these."""

"""What all dot-product models share: options, fold-in, scoring, and the course of a fit."""

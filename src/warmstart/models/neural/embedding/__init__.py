"""What all models with a vector per user share: options, fitting, fold-in and scoring."""

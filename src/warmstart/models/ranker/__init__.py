"""The default model: cheap signals propose candidates, and a ranker trained on replayed newcomers orders them."""

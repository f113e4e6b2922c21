"""The ranker is trained on episodes, in which users whom the index has not seen arrive as newcomers."""

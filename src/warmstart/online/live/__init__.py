"""The live state: who has what and what is trending. Training replays the log through it, and serving feeds it."""

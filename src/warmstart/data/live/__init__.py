"""What happens after a fit: events, the state that they add up to, and where they are kept."""

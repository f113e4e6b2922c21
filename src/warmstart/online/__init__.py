"""Events as callers send them, and the state that they leave. Every change to a fitted model is an event."""

"""What items are: their words, categories, numbers and places, and the audience that those predict."""

"""These features describe a query and an item. None depends on which other items are candidates."""

"""Tables that describe users or items: what their columns hold, and those as numbers."""

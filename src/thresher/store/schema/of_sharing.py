"""Tables that several sources feed."""

"""What a page has a browser load: by its tags, its style sheets and its scripts."""

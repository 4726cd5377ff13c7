"""Options, URL identity, scope, robots.txt, outcomes and errors. Pure."""

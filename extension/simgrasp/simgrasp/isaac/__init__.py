"""All that imports Kit. `app` may be imported anywhere; the other modules need Kit to be running."""

"""The web console. The server renders each page, and a small script fetches and shows it."""

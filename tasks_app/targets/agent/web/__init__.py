"""Fetches pages and feeds, and reduces them to text, for `fetch_url` and `watch`."""

"""What the built-in methods share. Private: the harness never imports it."""

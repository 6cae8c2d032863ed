"""For plugin authors: a package to start from, a method under test, and an entry's details."""

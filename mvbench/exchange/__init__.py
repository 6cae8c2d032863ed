"""Results that travel between stores: exported to a file, and imported from one."""

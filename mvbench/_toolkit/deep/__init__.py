"""What the methods that train a torch network share."""

"""What a method is: its base class and needs, how it is loaded, and what identifies it."""

"""What a method is: its base class and needs, how it is written down, and how it is loaded."""

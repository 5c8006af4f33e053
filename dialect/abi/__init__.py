"""What a launcher needs to know about a kernel."""

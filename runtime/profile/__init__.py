"""What a launch costs: counts from running its PTX, and facts from its cubin."""

"""What is known about integers: ranges, polynomials, divisibility and trip counts."""

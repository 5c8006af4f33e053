"""From bound loops to the ids, guards, reductions and barriers of a plain kernel."""
